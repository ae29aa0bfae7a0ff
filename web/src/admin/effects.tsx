import { count } from "../lib/format";
import { Badge } from "../ui/surfaces";

export interface Diff {
  file: string;
  diff: string;
}

interface Scope {
  nodes?: string;
  reboot?: boolean;
  others?: number;
}

/** What a change means for the cluster, as apply prints it. */
export interface Effects {
  added?: string;
  removed?: string;
  values?: (Scope & { key: string; old: string; new: string })[];
  files?: (Scope & { path: string; change: string; notes?: string[]; diff?: string; then?: string })[];
}

const tones: Record<string, string> = { "+": "good", "-": "bad", "@": "muted" };

function Lines({ diff }: { diff: string }) {
  return (
    <pre class="admin-diff">
      {diff
        .trimEnd()
        .split("\n")
        .map((line, at) => (
          <div key={at} class={tones[line.charAt(0)]}>
            {line}
          </div>
        ))}
    </pre>
  );
}

export function DiffView({ title, diff }: { title: string; diff: string }) {
  return (
    <section class="admin-tight" aria-label={`Changes in ${title}`}>
      <h3>Changes in {title}</h3>
      <Lines diff={diff} />
    </section>
  );
}

function Told({ scope, subject, what }: { scope: Scope; subject?: string; what: string }) {
  return (
    <>
      <strong>{scope.nodes ?? "cluster"}</strong> {subject && <code>{subject}</code>}{" "}
      {scope.others ? `changes in ${scope.others} other ways` : what} {scope.reboot && <Badge tone="warn">needs a reboot</Badge>}
    </>
  );
}

export function EffectsView({ effects: { added, removed, values = [], files = [] } }: { effects: Effects }) {
  const total = [added, removed, ...values, ...files].filter(Boolean).length;
  return (
    <section class="admin-tight admin-wrap" aria-label="Effects">
      <h3>Effects{total > 1 && ` (${count(total)})`}</h3>
      {total === 0 && <p class="muted">Nothing changes on the cluster.</p>}
      {added && (
        <p>
          <Told scope={{ nodes: added }} what="added" />
        </p>
      )}
      {removed && (
        <p>
          <Told scope={{ nodes: removed }} what="removed" />
        </p>
      )}
      {values.map((value) => (
        <p key={`${value.key} ${value.nodes}`}>
          <Told scope={value} subject={value.key} what={`${value.old || "none"} → ${value.new || "none"}`} />
        </p>
      ))}
      {files.map((file) => (
        <details key={`${file.path} ${file.nodes}`} open={files.length < 3}>
          <summary>
            <Told scope={file} subject={file.path} what={file.then ? `${file.change}, and a command is run` : file.change} />
          </summary>
          {file.notes && <p class="muted">{file.notes.join("; ")}</p>}
          {file.diff && <Lines diff={file.diff} />}
          {file.then && (
            <p>
              Runs <code>{file.then}</code>
            </p>
          )}
        </details>
      ))}
    </section>
  );
}
