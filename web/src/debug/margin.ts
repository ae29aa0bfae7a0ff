import { type Extension, Prec, RangeSet, StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, EditorView, GutterMarker, gutter, keymap, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import type { Workbench } from "../projects/workbench";
import { breakpointsOf, crashed, edited, type Group, nameRanks, samePlace, standing, toggleBreakpoint } from "./session";
import "./debug.css";

const sources = /\.(c|h|cc|cpp|cxx|hh|hpp|cu|f|for|f\d\d|inc|go)$/i;

class Dot extends GutterMarker {
  constructor(readonly trouble?: string) {
    super();
  }

  eq(other: Dot) {
    return other.trouble === this.trouble;
  }

  toDOM() {
    return Object.assign(document.createElement("div"), {
      className: this.trouble ? "breakpoint unset" : "breakpoint",
      title: this.trouble ? `Not set: ${this.trouble}` : "Breakpoint",
    });
  }
}

function standingAt(groups: Group[]) {
  const label = (some: Group[]) => nameRanks(some.flatMap((group) => group.ranks));
  const [fallen, well] = [groups.filter(crashed), groups.filter((group) => !crashed(group))];
  const labels = [...fallen.map((group) => `${label([group])}: ${group.signal ?? "gave up"}`), well.length ? label(well) : ""];
  return Decoration.line({
    class: `ranks-here ${fallen.length ? "bad" : "warn"}`,
    attributes: { "data-ranks": labels.filter(Boolean).join(" · ") },
  });
}

/** Gives a source file a margin for breakpoints, and marks the lines at which ranks stand. */
export function debugExtension(bench: Workbench, homePath: string): Extension {
  const folder = `${bench.project.path}/`;
  if (!homePath.startsWith(folder) || !sources.test(homePath)) return [];
  const path = homePath.slice(folder.length);
  const wanted = breakpointsOf(bench);

  const marksOf = (doc: Text) => {
    const { groups, breakpoints } = standing.value;
    const dots = wanted.value.places
      .filter((place) => place.path === path && place.line <= doc.lines)
      .map((place) => new Dot(breakpoints.find((each) => samePlace(each, place))?.error).range(doc.line(place.line).from));
    const here = groups.filter((group) => group.state === "stopped" && group.frame?.path === path);
    const lines = [...new Set(here.map((group) => group.frame?.line ?? 0))]
      .filter((line) => line >= 1 && line <= doc.lines)
      .map((line) => standingAt(here.filter((group) => group.frame?.line === line)).range(doc.line(line).from));
    return { dots: RangeSet.of(dots, true), lines: Decoration.set(lines, true) };
  };
  const redraw = StateEffect.define();
  const marks = StateField.define({
    create: (state) => marksOf(state.doc),
    update: (old, change) => (change.docChanged || change.effects.some((each) => each.is(redraw)) ? marksOf(change.newDoc) : old),
    provide: (field) => EditorView.decorations.from(field, (value) => value.lines),
  });

  // A breakpoint stays with its statement, unless the whole text is replaced.
  const carry = ({ changes, startState: { doc: before }, state: { doc } }: ViewUpdate) => {
    let whole = false;
    changes.iterChangedRanges((from, to) => {
      whole ||= from === 0 && to === before.length;
    });
    if (whole || doc.lines === before.lines) return;
    const moved = wanted.value.places.map((place) => {
      if (place.path !== path || place.line > before.lines) return place;
      const { from, text } = before.line(place.line);
      return { path, line: doc.lineAt(changes.mapPos(from + text.search(/\S|$/), 1)).number };
    });
    wanted.set({ ...wanted.value, places: moved.filter((place, i) => moved.findIndex((each) => samePlace(each, place)) === i) });
  };

  const toggle = (view: EditorView, at: number) => {
    toggleBreakpoint(bench, { path, line: view.state.doc.lineAt(at).number });
    return true;
  };
  return [
    marks,
    ViewPlugin.define((view) => {
      let shown = true;
      const draw = () => queueMicrotask(() => shown && view.dispatch({ effects: redraw.of(null) }));
      const stops = [wanted.follow(draw), standing.follow(draw)];
      draw();
      return {
        update(update) {
          if (!update.docChanged) return;
          carry(update);
          edited.set(true);
        },
        destroy() {
          shown = false;
          for (const stop of stops) stop();
        },
      };
    }),
    Prec.high(
      gutter({
        class: "breakpoint-margin",
        renderEmptyElements: true,
        markers: (view) => view.state.field(marks).dots,
        domEventHandlers: { mousedown: (view, line, event) => (event as MouseEvent).button === 0 && toggle(view, line.from) },
      }),
    ),
    keymap.of([{ key: "F9", run: (view) => toggle(view, view.state.selection.main.head) }]),
  ];
}
