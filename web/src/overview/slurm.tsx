import { count, sentence } from "../lib/format";
import { me } from "../lib/me";
import { Notice } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { type Batch, between, type Job, type Use, type Word } from "./model";
import { Meter } from "./parts";

export const isOld = (word: Word) => word.state === "down" || word.state === "silent";

export function SlurmNotice({ word, now }: { word: Word; now: string }) {
  if (!isOld(word)) return null;
  return (
    <Notice tone={word.state === "down" ? "bad" : "warn"}>
      {sentence(word.error ?? "")}{" "}
      {word.time ? `Queues, jobs and drains are from ${between(word.time, now)} ago.` : "Queues, jobs and drains are not known."}
    </Notice>
  );
}

export const CoreMeter = ({ use }: { use: Use }) => (
  <Meter whole={use.cpus} parts={[[use.used_cpus], [use.closed_cpus, "warn"]]} />
);

export function QueuesCard({ batch }: { batch: Batch }) {
  return (
    <Card title="Queues">
      {batch.queues.length === 0 && (
        <p class="muted">
          {isOld(batch) ? (
            "They are not known until Slurm answers."
          ) : (
            <>
              There are none. With <code>queues</code> in <code>cluster.yaml</code>, Huddle runs Slurm.
            </>
          )}
        </p>
      )}
      {batch.queues.length > 0 && (
        <ul class={isOld(batch) ? "overview-entries stale" : "overview-entries"}>
          {batch.queues.map((queue) => (
            <li key={queue.queue}>
              <div class="row">
                <strong class="grow">{queue.queue}</strong>
                {queue.state !== "up" && <Badge tone="warn">{queue.state}</Badge>}
                <small>
                  {count(queue.running)} running, {count(queue.waiting)} waiting
                </small>
              </div>
              <CoreMeter use={queue} />
              <small>
                {count(queue.used_cpus)} of {count(queue.cpus)} cores
                {queue.closed_cpus > 0 && `, ${count(queue.closed_cpus)} out of service`}
              </small>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

export function JobTable({ word, jobs, now }: { word: Word; jobs: Job[]; now: string }) {
  const columns: Column<Job>[] = [
    {
      title: "Job",
      cell: ({ id, user }) => (user && user === me().user ? <a href={`/jobs/${encodeURIComponent(id)}`}>{id}</a> : id),
    },
    { title: "Name", cell: ({ name }) => <span class="overview-wrapped">{name}</span> },
    { title: "User", optional: true, cell: ({ user }) => user },
    { title: "Queue", optional: true, cell: ({ queue }) => queue },
    {
      title: "State",
      cell: ({ state, reason }) => (
        <>
          <Badge tone={state === "RUNNING" ? "good" : "plain"}>{state === "PENDING" ? "waiting" : state.toLowerCase()}</Badge>{" "}
          <span class="muted">{reason}</span>
        </>
      ),
    },
    { title: "Cores", end: true, cell: ({ cpus }) => count(cpus) },
    { title: "For", end: true, optional: true, cell: ({ since }) => since && between(since, word.time ?? now) },
  ];
  const named = jobs.some((job) => job.user);
  const shown = columns.filter(({ title }) => named || (title !== "Name" && title !== "User"));
  return (
    <div class={isOld(word) ? "stale" : undefined}>
      <Table label="Jobs" columns={shown} rows={jobs} rowKey={(job) => job.id} first={20} />
    </div>
  );
}
