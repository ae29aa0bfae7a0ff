import { useMemo } from "preact/hooks";
import { useFollowing } from "../lib/follow";
import { plural } from "../lib/format";
import { type Followed, isLive, type Line, type Run } from "./run";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the codes for colours and the cursor
const controls = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]/g;

const row = ({ rank, stream, text }: Line, key: number | string) => (
  <div key={key} class={stream} data-rank={rank < 0 ? "" : rank}>
    {text.replace(controls, "")}
  </div>
);

/** Shows what the ranks print. */
export function Output({ followed: { run, lines, flooded } }: { followed: Followed<Run> }) {
  const { count = 0, unfinished = [] } = run?.output ?? {};
  const dropped = count - lines.length;
  const rows = useMemo(() => lines.map((line, i) => row(line, dropped + i)).slice(flooded ? -100 : 0), [lines, dropped, flooded]);
  const { box, follows } = useFollowing("Output", run);
  follows.current ||= count === 0;
  return (
    <div {...box} class="rank-output mono">
      {dropped > 0 && <p class="muted">{plural(dropped, "earlier line")} not kept. To keep all output, submit a job.</p>}
      {rows}
      {unfinished.map((line) => row(line, `${line.rank} ${line.stream}`))}
      {count + unfinished.length === 0 && run?.nodes && <p class="muted">{isLive(run) ? "No output yet." : "No output."}</p>}
    </div>
  );
}
