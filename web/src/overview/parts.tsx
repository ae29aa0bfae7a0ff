import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Badge, type Tone } from "../ui/surfaces";
import { type State, states } from "./model";

export function useWidth() {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(box.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    measure();
    return () => observer.disconnect();
  }, []);
  return [box, width] as const;
}

export const StateBadge = ({ state }: { state: State }) => <Badge tone={states[state].tone}>{states[state].title}</Badge>;

/** Shows parts of a whole, and only repeats the figures beside it. */
export function Meter({ whole, parts }: { whole: number; parts: [amount: number, tone?: Tone][] }) {
  return (
    <div class="overview-meter" aria-hidden>
      {parts.map(([amount, tone], i) => amount > 0 && <i key={i} class={tone} style={{ width: `${(100 * amount) / whole}%` }} />)}
    </div>
  );
}

interface FigureProps {
  title: string;
  /** Is left out if it is not known. */
  value?: string;
  beside?: string;
  note: string;
  stale?: boolean;
  children?: ComponentChildren;
}

export function Figure({ title, value, beside, note, stale, children }: FigureProps) {
  return (
    <section class={stale ? "card overview-figure stale" : "card overview-figure"} aria-label={title}>
      <h2>{title}</h2>
      <p>
        <strong>{value ?? "–"}</strong> {value && beside}
      </p>
      {children}
      <small title={note}>{note}</small>
    </section>
  );
}

interface SwitchProps {
  label: string;
  /** Each value, and what it is called. */
  choices: Record<string, string>;
  chosen: string;
  onChoose(value: string): void;
}

export function Switch({ label, choices, chosen, onChoose }: SwitchProps) {
  return (
    <fieldset class="overview-switch" aria-label={label}>
      {Object.entries(choices).map(([value, title]) => (
        <button key={value} type="button" aria-pressed={value === chosen} onClick={() => onChoose(value)}>
          {title}
        </button>
      ))}
    </fieldset>
  );
}
