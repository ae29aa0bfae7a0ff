import "./jobs.css";
import { ListChecks } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { duration, sentence } from "../lib/format";
import { may, me } from "../lib/me";
import { Button, Copyable } from "../ui/controls";
import { Empty, Notice } from "../ui/states";
import { Badge, Card, type Tone } from "../ui/surfaces";
import type { Job, Listing } from "./job";

const states: Record<string, [string, Tone]> = {
  SUBMITTED: ["Submitted", "warn"],
  PENDING: ["Waiting", "warn"],
  CONFIGURING: ["Starting", "info"],
  RUNNING: ["Running", "info"],
  COMPLETING: ["Ending", "info"],
  COMPLETED: ["Completed", "good"],
  FAILED: ["Failed", "bad"],
  TIMEOUT: ["Out of time", "bad"],
  OUT_OF_MEMORY: ["Out of memory", "bad"],
  NODE_FAIL: ["Node failed", "bad"],
  BOOT_FAIL: ["Node failed", "bad"],
  DEADLINE: ["Missed its deadline", "bad"],
};

export const toneOf = (job: Job) => states[job.state]?.[1] ?? "plain";

export function State({ job }: { job: Job }) {
  const plain = job.state.charAt(0) + job.state.slice(1).toLowerCase().replaceAll("_", " ");
  return <Badge tone={toneOf(job)}>{states[job.state]?.[0] ?? plain}</Badge>;
}

/** Says so if Slurm does not answer, and greys what is from before. */
export function AsOf({ listing, children }: { listing?: Listing; children: ComponentChildren }) {
  const down = listing?.slurm === "down";
  return (
    <>
      {down && (
        <Notice tone="warn">
          {sentence(listing.trouble ?? "")}{" "}
          {listing.as_of ? `This is from ${duration(listing.age)} ago.` : "No job's state is known yet."} Jobs that run go on.
        </Notice>
      )}
      <div class={down ? "stack stale" : "stack"}>{children}</div>
    </>
  );
}

export function NoSlurm() {
  return (
    <Card>
      <Empty icon={ListChecks} title="Jobs need Slurm, and this cluster has none">
        <p>
          {may("admin") ? "To get it, install" : "To get it, an admin installs"} <code>munge</code>, <code>slurmctld</code> and{" "}
          <code>slurm-client</code> on the head, and {may("admin") ? "add" : "adds"} a queue to <code>cluster.yaml</code>:
        </p>
        <Copyable text={'queues: {batch: {nodes: "@all"}}'} />
        <p>
          After <code>huddle-head apply</code>, Huddle sets Slurm up and runs it.
          {me().demo && " That takes real nodes and root, which the demo does without."} A project's test runs work without it.
        </p>
        <Button href="/projects">Open the projects</Button>
      </Empty>
    </Card>
  );
}
