import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { send } from "../lib/api";
import { useFollowing } from "../lib/follow";
import { count, moment } from "../lib/format";
import { type Load, useAction, useLoad } from "../lib/load";
import { go, useQuery } from "../lib/router";
import { Store } from "../lib/store";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import { Loaded, Problem } from "../ui/states";
import { Badge, type Tone } from "../ui/surfaces";
import { OfferAccounts } from "./OfferAccounts";

export interface Outcome {
  nodes: string;
  state: string;
  text: string;
}

export interface Task {
  task: number;
  title: string;
  by: string;
  state: "running" | "done" | "failed" | "cancelled" | "interrupted";
  cancellable: boolean;
  started: string;
  ended?: string;
  error?: string;
  waiting?: string;
  finished: number;
  total: number;
  outcomes: Outcome[];
  log: string[];
  users?: string[];
  run?: number;
}

const changes = new Store(0);

/** Says that a task has begun or ended. */
export const changed = () => changes.set(changes.value + 1);

/** Is useLoad that also loads anew whenever a task begins or ends. */
export function useFresh<T>(path: string | undefined, every?: number): Load<T> {
  const load = useLoad<T>(path, every);
  useEffect(() => changes.follow(load.reload), [load.reload]);
  return load;
}

/** Opens a task over the page. It is in the address, so a reload finds it again. */
export function showTask(task: number) {
  const address = new URL(location.href);
  address.searchParams.set("task", String(task));
  go(address.href, "replace");
}

const taskTones: Record<Task["state"], Tone> = {
  running: "info",
  done: "good",
  failed: "bad",
  cancelled: "plain",
  interrupted: "warn",
};
const nodeTones: Record<string, Tone> = { ok: "good", later: "warn", cancelled: "plain", waiting: "info" };

export const TaskState = ({ task }: { task: Task }) => <Badge tone={taskTones[task.state]}>{task.state}</Badge>;

export function Outcomes({ outcomes }: { outcomes: Outcome[] }) {
  const [most, setMost] = useState(100); // an error that names its node is alike with no other
  return (
    <ul class="admin-outcomes" aria-label="Outcomes">
      {outcomes.slice(0, most).map(({ nodes, state, text }) => (
        <li key={nodes}>
          <Badge tone={nodeTones[state] ?? "bad"}>{state}</Badge>
          <span>
            <strong>{nodes}</strong> {text !== state && text}
          </span>
        </li>
      ))}
      {outcomes.length > most && (
        <li>
          <Button small onClick={() => setMost(most * 4)}>
            Show more
          </Button>
          <span class="muted">
            {count(most)} of {count(outcomes.length)}
          </span>
        </li>
      )}
    </ul>
  );
}

export function LogLines({ label, lines }: { label: string; lines: string[] }) {
  const { box } = useFollowing<HTMLPreElement>(label, lines);
  return (
    <pre {...box} class="admin-log">
      {lines.join("\n")}
    </pre>
  );
}

export function ShownTask() {
  const [id, setId] = useQuery("task");
  return id ? <TaskDialog key={id} id={encodeURIComponent(id)} onClose={() => setId("")} /> : null;
}

function TaskDialog({ id, onClose }: { id: string; onClose(): void }) {
  const [ended, setEnded] = useState(false);
  const load = useLoad<Task>(`/api/admin/tasks/${id}`, ended ? undefined : 700);
  const cancel = useAction(() => send("POST", `/api/admin/tasks/${id}/cancel`), "inline");
  const task = load.data;
  const state = task?.state;
  useLayoutEffect(() => {
    if (state === undefined) return;
    setEnded(state !== "running");
    changed();
  }, [state]);
  return (
    <Dialog title={task?.title ?? "Task"} wide onClose={onClose}>
      <Loaded load={load}>{(task) => <TaskView task={task} />}</Loaded>
      <Problem error={cancel.error} />
      <footer class="row">
        {state === "running" && <span class="muted grow">This goes on if you close the page.</span>}
        <Button onClick={onClose}>Close</Button>
        {task?.cancellable && (
          <Button busy={cancel.busy} onClick={cancel.run}>
            Stop it
          </Button>
        )}
        {task?.run && (
          <Button kind="primary" href={`/admin/benchmarks/${task.run}`}>
            See the results
          </Button>
        )}
      </footer>
    </Dialog>
  );
}

function TaskView({ task }: { task: Task }) {
  const runs = task.state === "running";
  const silent = { nodes: task.waiting ?? "", state: runs ? "waiting" : "unknown", text: runs ? "" : "no outcome was reported" };
  return (
    <>
      <div class="row" role="status">
        <TaskState task={task} />
        <span class="muted grow admin-roomy">
          by {task.by}, {moment(task.started)}
        </span>
        {runs && task.finished > 0 && `${count(task.finished)} of ${count(task.total)}`}
        {runs &&
          (task.finished ? (
            <progress aria-label="Progress" value={task.finished} max={task.total} />
          ) : (
            <progress aria-label="Progress" />
          ))}
      </div>
      <Problem error={task.error} />
      {task.total > 0 && <Outcomes outcomes={task.waiting ? [...task.outcomes, silent] : task.outcomes} />}
      {task.log.length > 0 && <LogLines label="What it has said" lines={task.log} />}
      {task.users && !runs && <OfferAccounts users={task.users} />}
    </>
  );
}
