import type { EditorView } from "@codemirror/view";
import { CircleAlert, Download, FileCode, FileDown, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { about, type Entry, nameOf, parentOf, shown } from "../files/paths";
import { bytes, sentence } from "../lib/format";
import { useLoad } from "../lib/load";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Empty, Loading, Notice } from "../ui/states";
import { Comparison } from "./Comparison";
import type { OpenFile } from "./file";
import { commandKey, useShortcut } from "./keys";
import type { Session } from "./session";
import "./editor.css";

/** Shows a session's files. The children stand there while none is open. */
export function Editor({ session, children }: { session: Session; children: ComponentChildren }) {
  useStore(session.changes);
  const { files, current } = session;
  useShortcut("s", () => session.current?.save());
  useLayoutEffect(() => {
    if (!current?.view || session.wanted !== current) return;
    session.wanted = undefined;
    current.view.focus();
  });
  return (
    <section class="editor" aria-label="Editor">
      {files.length > 0 && (
        <nav class="file-tabs" aria-label="Open files">
          {files.map((file) => (
            <Tab key={file.path} session={session} file={file} />
          ))}
        </nav>
      )}
      {current ? (
        <Sheet key={current.path} file={current} />
      ) : (
        <Empty icon={FileCode} title="No file is open">
          {children}
        </Empty>
      )}
    </section>
  );
}

function Tab({ session, file }: { session: Session; file: OpenFile }) {
  const element = useRef<HTMLDivElement>(null);
  const isCurrent = file === session.current;
  useEffect(() => {
    if (isCurrent) element.current?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [isCurrent]);
  const name = nameOf(file.path);
  const hasNamesake = session.files.some((other) => other !== file && nameOf(other.path) === name);
  return (
    <div ref={element} class={isCurrent ? "current" : undefined}>
      <button
        type="button"
        title={`~/${shown(file.path)}`}
        aria-current={isCurrent}
        onClick={() => session.open(file.path, 0, true)}
      >
        {shown(hasNamesake ? `${nameOf(parentOf(file.path)) || "~"}/${name}` : name)}
      </button>
      {file.dirty && <span class="unsaved" role="img" aria-label="unsaved" title="Unsaved" />}
      <Button small kind="quiet" icon={X} label={`Close ${shown(name)}`} onClick={() => session.close(file)} />
    </div>
  );
}

function Sheet({ file }: { file: OpenFile }) {
  const { data: entry, error } = useLoad<Entry>(about("entry", file.path), 3000);
  const stamp = error ? error.status : entry && `${entry.modified} ${entry.size} ${entry.mode}`;
  useEffect(() => {
    if (stamp !== undefined) file.refresh();
  }, [file, stamp]);
  if (!file.view) return file.refusal ? <Unedited file={file} entry={entry} /> : <Loading />;
  const { theirs, base } = file;
  const form = [base.encoding?.toUpperCase().replace("-BOM", " with BOM"), base.line_end?.toUpperCase()]
    .filter(Boolean)
    .join(" · ");
  return (
    <>
      <Trouble file={file} />
      {file.unkept && <Notice tone="warn">The browser has no room to keep your changes. Save before you leave.</Notice>}
      <View file={file} view={file.view} />
      <footer class="row muted">
        <span role="status">{standingOf(file)}</span>
        {file.dirty && (
          <Button small onClick={file.save}>
            Save
          </Button>
        )}
        <span class="grow" />
        <span class="optional">{commandKey}S saves · Esc, Tab leaves</span>
        <Cursor file={file} />
        <span class="optional">{form}</span>
      </footer>
      {file.comparing && theirs && <Comparison file={file} theirs={theirs} />}
    </>
  );
}

function standingOf({ dirty, theirs, base }: OpenFile) {
  if (dirty) return "Unsaved";
  if (theirs) return theirs.version ? "Out of date" : "Deleted";
  return base.writable === false ? "Read-only" : "Saved";
}

const Cursor = ({ file }: { file: OpenFile }) => <span>{useStore(file.cursor)}</span>;

function View({ file, view }: { file: OpenFile; view: EditorView }) {
  const parent = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    parent.current?.replaceChildren(view.dom);
    view.dispatch({ effects: file.scroll });
    return () => {
      file.scroll = view.scrollSnapshot();
    };
  }, [file, view]);
  return <div ref={parent} class="view" />;
}

function Trouble({ file }: { file: OpenFile }) {
  const notice = (tone: "warn" | "bad", text: string, verb: string, act: () => void) => (
    <Notice
      tone={tone}
      action={
        <Button small onClick={act}>
          {verb}
        </Button>
      }
    >
      {text}
    </Notice>
  );
  if (file.failure && !file.theirs) return notice("bad", `Not saved. ${sentence(file.failure)}`, "Try again", file.save);
  if (file.theirs?.version === "")
    return notice("warn", sentence(file.failure ?? "This file was deleted or renamed."), "Save it again", file.restore);
  if (file.theirs) return notice("warn", "This file has changed on disk.", "Compare", () => file.showComparison(true));
  if (file.refusal)
    return notice("warn", `This text may be out of date. ${sentence(file.refusal.message)}`, "Try again", file.refresh);
  return null;
}

function Unedited({ file, entry }: { file: OpenFile; entry?: Entry }) {
  const { status, message = "" } = file.refusal ?? {};
  if (status !== 413 && status !== 415) {
    return (
      <Empty icon={CircleAlert} title="This file could not be opened">
        <p role="alert">{sentence(shown(message))}</p>
        <Button onClick={file.refresh}>Try again</Button>
      </Empty>
    );
  }
  const isPicture = /\.(png|jpe?g|gif|webp)$/i.test(file.path) && entry && entry.size < 32 << 20;
  const download = (
    <Button icon={Download} href={about("file", file.path)} target="_blank">
      Download{entry && ` (${bytes(entry.size)})`}
    </Button>
  );
  return isPicture ? (
    <div class="picture stack">
      <img src={about("file", file.path, { at: entry.modified })} alt={shown(entry.name)} />
      {download}
    </div>
  ) : (
    <Empty icon={FileDown} title={status === 413 ? "This file is too large to edit here" : "This file is not text"}>
      {download}
    </Empty>
  );
}
