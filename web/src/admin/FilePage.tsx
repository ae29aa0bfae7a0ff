import { Undo2 } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { send, withQuery } from "../lib/api";
import { useAction } from "../lib/load";
import { me } from "../lib/me";
import { useQuery } from "../lib/router";
import { Button } from "../ui/controls";
import { confirm } from "../ui/dialog";
import { Loaded, Notice, Problem } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { AdminPage } from "./AdminPage";
import { type Diff, DiffView } from "./effects";
import { propose } from "./review";
import { useFresh } from "./task";
import { type Mistake, type Shown, YamlView } from "./YamlView";

interface ClusterFile {
  name: string;
  path: string;
  text: string;
  version: string;
  names: string[];
  unapplied: Diff[];
}

/** An edited text, with the version that it began as. */
type Draft = Pick<ClusterFile, "text" | "version">;

/** Edits may hold a new secret, so they are never put in the browser's storage. They last until it leaves the console. */
const drafts = new Map<string, Draft>();

addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

export default function FilePage() {
  const [name, setName] = useQuery("name");
  const load = useFresh<ClusterFile>(withQuery("/api/admin/file", { name: name || undefined }), 15000);
  return (
    <AdminPage>
      <Loaded load={load}>{(file) => <Sheet key={file.path} file={file} onChoose={setName} />}</Loaded>
    </AdminPage>
  );
}

function Sheet({ file, onChoose }: { file: ClusterFile; onChoose(name: string): void }) {
  const key = `${me().name} ${file.path}`;
  const [draft, setDraft] = useState(drafts.get(key));
  const [mistakes, setMistakes] = useState<Mistake[]>([]);
  const view = useRef<Shown>(null);
  const { text, version } = draft ?? file;
  const edited = { name: file.name, version, text };
  const overtaken = version !== file.version;
  const change = (next?: string) => {
    const now = next === undefined || next === file.text ? undefined : { text: next, version };
    setDraft(now);
    if (now) drafts.set(key, now);
    else drafts.delete(key);
  };
  useEffect(() => {
    if (draft?.text === file.text) change();
  });
  useEffect(() => {
    const left = new AbortController();
    const check = () => send<Mistake[]>("POST", "/api/admin/file/check", edited, left.signal).then(setMistakes, () => {}); // a review says why
    const timer = setTimeout(check, 500);
    return () => {
      clearTimeout(timer);
      left.abort();
    };
  }, [text, version]);
  const apply = useAction(async () => (await propose("file/apply", edited, "Apply")) && change(), "inline");
  const undo = useAction(() => propose("file/undo", {}, "Undo"));
  const discard = async () =>
    (await confirm("Discard your edits?", "The text goes back to what the file says.", "Discard")) && change();
  const actions = (
    <>
      {file.names.length > 1 && (
        <select aria-label="File" value={file.name} onChange={(event) => onChoose(event.currentTarget.value)}>
          {file.names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <span class="mono muted admin-wrap admin-path">{file.path}</span>
      {draft && <Badge tone="warn">edited</Badge>}
      {draft ? (
        <Button onClick={discard}>Discard edits</Button>
      ) : (
        <Button icon={Undo2} busy={undo.busy} onClick={undo.run}>
          Undo last change
        </Button>
      )}
      <Button kind="primary" busy={apply.busy} disabled={overtaken || mistakes.length > 0} onClick={apply.run}>
        Review and apply
      </Button>
    </>
  );
  return (
    <>
      {overtaken && (
        <Notice tone="warn">
          The file has changed since you began. Copy what you need, discard your edits, and make them again.
        </Notice>
      )}
      {file.unapplied.length > 0 && (
        <Notice>
          <details>
            <summary>
              The files have edits that are not applied. Applying here includes them; other pages leave them alone.
            </summary>
            {file.unapplied.map((diff) => (
              <DiffView key={diff.file} title={diff.file} diff={diff.diff} />
            ))}
          </details>
        </Notice>
      )}
      {mistakes.length === 0 && <Problem error={apply.error} />}
      <Card actions={actions} flush>
        <YamlView name={file.name} text={text} mistakes={mistakes} onChange={change} shown={view} />
        <div class="admin-mistakes admin-tight" role="status">
          {mistakes.map(({ line, text }) => (
            <div key={`${line} ${text}`} class="bad admin-wrap">
              {line && (
                <Button small onClick={() => view.current?.goTo(line)}>
                  Line {line}
                </Button>
              )}{" "}
              {text}
            </div>
          ))}
          {mistakes.length === 0 && (
            <span class="muted">
              Mistakes are shown here as you type.{" "}
              {text.includes("(hidden-") && "A mark such as (hidden-1) stands for a secret, which is kept."}
            </span>
          )}
        </div>
      </Card>
    </>
  );
}
