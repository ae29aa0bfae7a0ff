import { Store } from "../lib/store";
import type { Workbench } from "../projects/workbench";
import { remembered } from "../run/remembered";
import type { Run } from "../run/run";

/** A line of a file, whose path starts in the project's folder. */
export interface Place {
  path: string;
  line: number;
}

export interface Frame extends Partial<Place> {
  function?: string;
  file?: string;
}

export interface Group {
  ranks: number[];
  state: "stopped" | "running" | "busy" | "exited" | "lost";
  reason?: string;
  signal?: string;
  code?: number;
  frame?: Frame;
  inside?: string;
}

export interface Call extends Frame {
  /** How many of its callers are at the same line, as in recursion. */
  repeat?: number;
  ranks: number[];
  calls: Call[];
}

export type Scope = Place & Pick<Call, "repeat">;

export interface Breakpoint extends Place {
  at?: number;
  error?: string;
}

export interface Session extends Run {
  version?: number;
  groups?: Group[];
  stacks?: Call[];
  breakpoints?: Breakpoint[];
}

export const placeOf = (frame?: Frame): Place | undefined =>
  frame?.path && frame.line ? { path: frame.path, line: frame.line } : undefined;

export const samePlace = (a?: Frame, b?: Frame) => a?.path === b?.path && a?.line === b?.line;

export const crashed = (group: Group) => group.reason === "signal" || group.reason === "failing";

/** Folds ranks into text such as 0-2,5. */
export function rankSet(ranks: number[]): string {
  const has = new Set(ranks);
  return [...has]
    .sort((a, b) => a - b)
    .map((rank) => (!has.has(rank - 1) ? `,${rank}` : has.has(rank + 1) ? "" : `-${rank}`))
    .join("")
    .slice(1);
}

export const nameRanks = (ranks: number[]) => `${ranks.length > 1 ? "ranks" : "rank"} ${rankSet(ranks)}`;

export const show = (bench: Workbench, { path, line }: Place) => bench.open(`${bench.project.path}/${path}`, line);

/** The user's breakpoints. They are unsent if a session has yet to hear of them, and session is the last that has. */
export const breakpointsOf = (bench: Workbench) =>
  remembered<{ places: Place[]; unsent?: boolean; session?: string }>("breakpoints", bench.project.name, { places: [] });

export function toggleBreakpoint(bench: Workbench, place: Place) {
  const store = breakpointsOf(bench);
  const others = store.value.places.filter((each) => !samePlace(each, place));
  store.set({ ...store.value, places: others.length < store.value.places.length ? others : [...others, place], unsent: true });
}

/** What the editor marks of the session of the project that is shown. */
export const standing = new Store<{ groups: Group[]; breakpoints: Breakpoint[] }>({ groups: [], breakpoints: [] });

/** Says that source was typed in since the session began. */
export const edited = new Store(false);
