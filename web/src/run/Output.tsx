import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { plural } from "../lib/format";
import { type Followed, isLive, type Line, type Run } from "./run";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the codes for colours and the cursor
const controls = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]/g;

const row = ({ rank, stream, text }: Line, key: number | string) => (
  <div key={key} class={stream} data-rank={rank < 0 ? "" : rank}>
    {text.replace(controls, "")}
  </div>
);

/** Shows what the ranks print, and stays at its end unless the user has scrolled up. */
export function Output({ followed: { run, lines, flooded } }: { followed: Followed<Run> }) {
  const box = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  const { count = 0, unfinished = [] } = run?.output ?? {};
  const dropped = count - lines.length;
  const rows = useMemo(() => lines.map((line, i) => row(line, dropped + i)).slice(flooded ? -100 : 0), [lines, dropped, flooded]);
  const follow = () => atEnd.current && box.current?.scrollTo(0, box.current.scrollHeight);
  useLayoutEffect(() => {
    atEnd.current ||= count === 0;
    follow();
  });
  useLayoutEffect(() => {
    const resized = new ResizeObserver(follow); // also when its tab is chosen
    if (box.current) resized.observe(box.current);
    return () => resized.disconnect();
  }, []);
  return (
    <div
      ref={box}
      class="rank-output mono"
      role="log"
      aria-label="Output"
      aria-live="off"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
      tabIndex={0}
      onScroll={({ currentTarget: it }) => {
        atEnd.current = it.scrollHeight - it.scrollTop - it.clientHeight < 24;
      }}
    >
      {dropped > 0 && <p class="muted">{plural(dropped, "earlier line")} not kept. To keep all output, submit a job.</p>}
      {rows}
      {unfinished.map((line) => row(line, `${line.rank} ${line.stream}`))}
      {count + unfinished.length === 0 && run?.nodes && <p class="muted">{isLive(run) ? "No output yet." : "No output."}</p>}
    </div>
  );
}
