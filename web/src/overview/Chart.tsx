import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { moment } from "../lib/format";
import { useStore } from "../lib/store";
import { color, theme } from "../lib/theme";
import { inUnit } from "./model";
import { useWidth } from "./parts";

export interface Series {
  gauge: string;
  item?: string;
  start: string;
  step: number;
  points: ({ mean: number; max: number } | null)[];
}

/** The lines of one chart have the same steps. */
export type Line = Series & { title: string };

const [height, colors] = [124, 6];
const clock = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const byteSteps = Array.from({ length: 50 }, (_, power) => 2 ** power);

/** A sample between two gaps has no line, so it gets a dot. So does the latest. */
const dotted = (plot: uPlot, series: number) => {
  const values = plot.data[series] ?? [];
  return [...values.keys()].filter(
    (i) => values[i] != null && values[i + 1] == null && (values[i - 1] == null || i >= values.length - 2),
  );
};

function options(count: number, unit: string, width: number, point: (index?: number) => void): uPlot.Options {
  const axis = { stroke: color("muted"), font: `11px ${color("sans")}`, ticks: { show: false }, gap: 4 };
  const line = (_: unknown, i: number): uPlot.Series => {
    const stroke = color(`series-${i % colors}`);
    return {
      stroke,
      width: 1.5,
      fill: count <= 2 ? `${stroke}1f` : undefined,
      points: { show: false, filter: dotted, size: 5, fill: stroke },
    };
  };
  return {
    width,
    height,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { size: 6 } },
    hooks: { setCursor: [(plot) => point(plot.cursor.idx ?? undefined)] },
    scales: {
      y: { range: (_, low, high) => [Math.min(0, low), unit === "%" ? 100 : Math.max(high * 1.1, unit === "B/s" ? 1024 : 1)] },
    },
    axes: [
      {
        ...axis,
        size: 22,
        space: 64,
        grid: { show: false },
        values: (_, ticks, _axis, _space, step) => ticks.map((tick) => (step < 86400 ? clock : days).format(tick * 1000)),
      },
      {
        ...axis,
        size: unit === "B/s" ? 68 : 42,
        space: 28,
        incrs: unit === "B/s" ? byteSteps : undefined,
        grid: { stroke: color("line"), width: 1 },
        values: (_, ticks) => ticks.map((tick) => inUnit(tick, unit)),
      },
    ],
    series: [{}, ...Array.from({ length: count }, line)],
  };
}

/** Is the latest value on a chart of the last hour, and else the mean. An old value is never given as the latest. */
function summary({ points }: Series, live: boolean): number | undefined {
  const known = (live ? points.slice(-2) : points).flatMap((point) => point?.mean ?? []);
  return live ? known.at(-1) : known.reduce((sum, mean) => sum + mean, 0) / known.length;
}

export function Chart({ title, unit, lines, live }: { title: string; unit: string; lines: Line[]; live: boolean }) {
  const [box, width] = useWidth();
  const plot = useRef<uPlot>(undefined);
  const [pointed, point] = useState<number>();
  const look = useStore(theme);
  const { start = "", step = 0, points = [] } = lines[0] ?? {};
  const times = points.map((_, i) => Date.parse(start) / 1000 + i * step);
  useLayoutEffect(() => {
    if (!box.current || width === 0) return;
    const made = new uPlot(options(lines.length, unit, width, point), undefined, box.current);
    plot.current = made;
    return () => made.destroy();
  }, [lines.length, unit, width, look]);
  useLayoutEffect(() => {
    plot.current?.setData([times, ...lines.map((line) => line.points.map((each) => each?.mean ?? null))]);
  }, [lines, width, look]);

  const text = (line: Line) => {
    const value = pointed === undefined ? summary(line, live) : line.points[pointed]?.mean;
    const peak = pointed !== undefined && lines.length === 1 ? line.points[pointed]?.max : undefined;
    return value === undefined
      ? "no sample"
      : inUnit(value, unit) + (peak === undefined ? "" : `, at most ${inUnit(peak, unit)}`);
  };
  return (
    <figure class="overview-chart" aria-label={title}>
      <figcaption>
        <div class="row">
          <h3 class="grow">{title}</h3>
          <span class="muted">{pointed === undefined ? (live ? "now" : "mean") : moment((times[pointed] ?? 0) * 1000)}</span>
        </div>
        <div class="lines">
          {lines.map((line, i) => (
            <span key={line.title}>
              <i style={{ background: `var(--series-${i % colors})` }} />
              {line.title} <b>{text(line)}</b>
            </span>
          ))}
        </div>
      </figcaption>
      <div ref={box} class="plot" style={{ height: `${height}px` }} />
    </figure>
  );
}
