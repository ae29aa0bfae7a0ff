import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { get, messageOf } from "../lib/api";

export interface Line {
  rank: number;
  stream: "stdout" | "stderr" | "huddle";
  text: string;
}

export interface Run {
  id?: string;
  state: "none" | "waiting" | "starting" | "running" | "done" | "failed" | "stopped";
  ranks: number;
  minutes: number;
  job?: string;
  why?: string;
  nodes?: string;
  seconds: number;
  error?: string;
  output?: { lines: Line[]; count: number; unfinished: Line[] };
}

export const isLive = (run?: Run) => run?.state === "waiting" || run?.state === "starting" || run?.state === "running";

export interface Followed<R extends Run> {
  run?: R;
  /** The end of the output, up to the run's count. */
  lines: Line[];
  /** Set while lines come faster than anybody reads. */
  flooded?: boolean;
  /** Why run is out of date. */
  error?: string;
  refresh(): void;
}

const mostLines = 2000;
const mostCharacters = 512 * 1024;
const flood = 500;
const slowly = 3000;
const patience = 20_000;

function endOf(lines: Line[]): Line[] {
  let room = mostCharacters;
  const tooMuch = lines.findLastIndex((line) => {
    room -= line.text.length;
    return room < 0;
  });
  return lines.slice(tooMuch + 1).slice(-mostLines);
}

/** Follows a project's run, as often as pause says, for as long as it lives. */
export function useRun<R extends Run>(path: string, pause: (run: R) => number): Followed<R> {
  const [shown, show] = useState<Omit<Followed<R>, "refresh">>({ lines: [] });
  const known = useRef(shown);
  const [round, setRound] = useState(0);
  const refresh = useCallback(() => setRound((last) => last + 1), []);
  useEffect(() => {
    const left = new AbortController();
    let timer = 0;
    const fetchAfter = (count: number) =>
      get<R>(`${path}?after=${count}`, AbortSignal.any([left.signal, AbortSignal.timeout(patience)]));
    const ask = async () => {
      const { run: before, lines: had } = known.current;
      const after = before?.output?.count ?? 0;
      let next: typeof shown;
      try {
        let run = await fetchAfter(after);
        if (run.id !== before?.id && after > 0) run = await fetchAfter(0);
        if (run.state === "none" && before?.output) {
          const ending = isLive(before) && { state: "failed", error: "The console was restarted, which ended this run." };
          run = { ...before, ...ending, output: { ...before.output, lines: [] } };
        }
        const { lines = [], count = 0 } = run.output ?? {};
        const follows = run.id === before?.id && count - lines.length === after;
        next = {
          run,
          flooded: isLive(run) && run.id === before?.id && lines.length > flood,
          lines: follows && lines.length === 0 ? had : endOf(follows ? had.concat(lines) : lines),
        };
      } catch (error) {
        next = { ...known.current, error: error instanceof DOMException ? "The head is slow to answer." : messageOf(error) };
      }
      if (left.signal.aborted) return;
      known.current = next;
      show(next);
      if (next.error) timer = setTimeout(ask, slowly);
      else if (next.run && isLive(next.run))
        timer = setTimeout(ask, document.hidden ? slowly : next.flooded ? 1000 : pause(next.run));
    };
    ask();
    document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal: left.signal });
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [path, pause, round, refresh]);
  return { ...shown, refresh };
}
