import { useState } from "preact/hooks";
import { Kept } from "../lib/kept";

interface Split {
  size: number;
  least: number;
  most: number;
  resize(size: number): void;
}

/** Is the size of a pane in percent of its parent's, which the browser remembers. */
export function useSplit(name: string, usual: number, least: number, most: number): Split {
  const [kept] = useState(() => new Kept<number>("split", name));
  const [size, setSize] = useState(() => kept.read() ?? usual);
  const resize = (wanted: number) => {
    const allowed = Math.min(most, Math.max(least, wanted));
    setSize(allowed);
    kept.write(allowed);
  };
  return { size, least, most, resize };
}

/** The edge of a pane that lies at its parent's left or bottom. */
export function Splitter({ label, side, split }: { label: string; side: "left" | "bottom"; split: Split }) {
  const drag = (event: PointerEvent) => {
    const edge = event.currentTarget as HTMLElement;
    const box = edge.parentElement?.getBoundingClientRect();
    if (!box || !edge.hasPointerCapture(event.pointerId)) return;
    split.resize(100 * (side === "left" ? (event.clientX - box.left) / box.width : (box.bottom - event.clientY) / box.height));
  };
  const nudge = (event: KeyboardEvent) => {
    const step = { ArrowUp: 4, ArrowRight: 4, ArrowDown: -4, ArrowLeft: -4 }[event.key];
    if (!step) return;
    event.preventDefault();
    split.resize(split.size + step);
  };
  return (
    <hr
      class="splitter"
      tabIndex={0}
      aria-label={label}
      aria-orientation={side === "left" ? "vertical" : "horizontal"}
      aria-valuenow={Math.round(split.size)}
      aria-valuemin={split.least}
      aria-valuemax={split.most}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={drag}
      onKeyDown={nudge}
    />
  );
}
