import { duration, plural, sentence } from "../lib/format";
import { Notice, Problem } from "../ui/states";
import { Badge, type Tone } from "../ui/surfaces";
import type { Followed, Run } from "./run";

const states: Record<Run["state"], [Tone, string] | undefined> = {
  none: undefined,
  waiting: ["warn", "Waiting"],
  starting: ["info", "Starting"],
  running: ["info", "Running"],
  done: ["good", "Finished"],
  failed: ["bad", "Failed"],
  stopped: ["plain", "Stopped"],
};

/** Says how far a run is, and where. */
export function Progress({ followed: { run, error }, running }: { followed: Followed<Run>; running?: string }) {
  const [tone, word] = (run && states[run.state]) ?? [];
  if (!run || !word) return null;
  const took = run.seconds < 10 ? `${run.seconds.toFixed(1)} s` : duration(run.seconds);
  const facts = [
    run.nodes && `${plural(run.ranks, "rank")} on ${run.job ? run.nodes : "this machine"}`,
    run.job && `job ${run.job}`,
    run.nodes && (run.state === "running" ? `${duration(run.minutes * 60 - run.seconds)} left` : took),
  ];
  return (
    <div class={error ? "row run-progress stale" : "row run-progress"}>
      <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
      <span role="status">
        <Badge tone={tone}>{(run.state === "running" && running) || word}</Badge>
      </span>
    </div>
  );
}

/** Says why a run waits or failed, why it could not start, or that what is shown is old. */
export function Troubles({ followed: { run, error }, refusal }: { followed: Followed<Run>; refusal?: string }) {
  return (
    <div class="run-troubles">
      {error && <Notice tone="warn">{sentence(error)} What is shown may be out of date.</Notice>}
      <Problem error={refusal ?? run?.error} />
      {run?.state === "waiting" && run.job && (
        <Notice>
          Waiting for {plural(run.ranks, "core")} as <a href={`/jobs/${run.job}`}>job {run.job}</a>. {run.why}
        </Notice>
      )}
    </div>
  );
}
