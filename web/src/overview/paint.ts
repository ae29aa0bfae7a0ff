import { color } from "../lib/theme";
import { type Layout, labelled, numbered } from "./layout";
import { type Brief, inUnit, type State, states } from "./model";

/** What the colours of a map stand for. */
export interface Scale {
  gauge: string;
  unit: string;
  low: number;
  high: number;
}

export function scaleOf(nodes: Brief[], gauge: string, unit: string): Scale {
  if (unit === "%") return { gauge, unit, low: 0, high: 100 };
  const high = nodes.reduce((most, node) => Math.max(most, node.gauges[gauge] ?? 0), 1);
  return unit === "°C" ? { gauge, unit, low: 20, high: Math.max(high, 80) } : { gauge, unit, low: 0, high };
}

// Each state has a shape of its own, on a square of 10, so that none rests on colour.
const marks: Record<Exclude<State, "up">, { fill: string; ink: string; path: Path2D }> = {
  down: { fill: "map-bad", ink: "map-on-bad", path: new Path2D("M2.8 2.8L7.2 7.2M7.2 2.8L2.8 7.2") },
  slurm_down: { fill: "map-warn", ink: "map-on-warn", path: new Path2D("M2.6 5H7.4") },
  drained: { fill: "map-warn", ink: "map-on-warn", path: new Path2D("M3.6 2.8V7.2M6.4 2.8V7.2") },
  stale: { fill: "muted", ink: "surface", path: new Path2D("M2 5.2L5.2 2M4.8 8L8 4.8") },
  booting: { fill: "series-1", ink: "surface", path: new Path2D("M2.6 6.2L5 3.6L7.4 6.2") },
  unseen: { fill: "line-strong", ink: "text", path: new Path2D("M5 3A2 2 0 1 0 5.01 3Z") },
};

/** Returns a hundred and one colours from the stops in overview.css. */
function ramp(): string[] {
  const stops = [0, 1, 2, 3, 4].map((i) => Number.parseInt(color(`heat-${i}`).slice(1), 16));
  return Array.from({ length: 101 }, (_, percent) => {
    const at = Math.min(3, Math.floor(percent / 25));
    const [from = 0, to = 0, part] = [stops[at], stops[at + 1], percent / 25 - at];
    return `rgb(${[16, 8, 0].map((shift) => ((from >> shift) & 255) * (1 - part) + ((to >> shift) & 255) * part).join(" ")})`;
  });
}

function shortened(pen: CanvasRenderingContext2D, text: string, width: number): string {
  let shown = text;
  for (let cut = 1; pen.measureText(shown).width > width && cut < text.length; cut++) shown = `…${text.slice(cut)}`;
  return shown;
}

export function paint(canvas: HTMLCanvasElement, layout: Layout, width: number, scale?: Scale) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const ratio = Math.min(devicePixelRatio, 16_000 / layout.height); // browsers refuse larger canvases
  [canvas.width, canvas.height] = [Math.round(width * ratio), Math.round(layout.height * ratio)];
  pen.scale(ratio, ratio);
  const known = new Map<string, string>();
  const token = (name: string) => known.get(name) ?? known.set(name, color(name)).get(name) ?? "";
  const [heat, { width: w, height: h }] = [ramp(), layout.cell];
  const large = h >= labelled;
  for (const { node, x, y } of layout.cells) {
    const value = scale && node.gauges[scale.gauge];
    const level = scale && value !== undefined ? Math.round((100 * (value - scale.low)) / (scale.high - scale.low)) : undefined;
    const mark = node.state === "up" ? undefined : marks[node.state];
    pen.fillStyle = mark
      ? token(mark.fill)
      : level === undefined
        ? token("line")
        : (heat[Math.max(0, Math.min(100, level))] ?? "");
    pen.beginPath();
    pen.roundRect(x, y, w, h, Math.min(8, h / 5));
    pen.fill();
    const ink = token(mark?.ink ?? ((level ?? 0) > 62 ? "surface" : "text"));
    if (mark) {
      const side = large ? 18 : Math.min(h, 22);
      pen.save();
      pen.translate(x + (large ? w - side - h / 12 : (w - side) / 2), y + (large ? h / 9 : (h - side) / 2));
      pen.scale(side / 10, side / 10);
      Object.assign(pen, { strokeStyle: ink, lineWidth: 1.4, lineCap: "round", lineJoin: "round" }).stroke(mark.path);
      pen.restore();
    }
    if (large) {
      const figure = mark ? states[node.state].title : scale && value !== undefined ? inUnit(value, scale.unit) : "Up";
      const inset = Math.round(h / 7);
      pen.fillStyle = ink;
      pen.font = `${h > 64 ? 13 : 11}px ${token("sans")}`;
      pen.fillText(shortened(pen, node.node, w - inset - (mark ? 18 + inset : inset)), x + inset, y + inset + 11);
      pen.font = `600 ${Math.round(h / (mark ? 5 : 4))}px ${token("sans")}`;
      pen.fillText(figure, x + inset, y + h - inset, w - 2 * inset);
    } else if (h >= numbered && !mark) {
      Object.assign(pen, { fillStyle: ink, font: `11px ${token("sans")}`, textAlign: "center" });
      pen.fillText(/(\d+)\D*$/.exec(node.node)?.[1] ?? "", x + w / 2, y + h / 2 + 4, w - 4);
    }
    if (node.alarms && node.state !== "down") paintAlarm(pen, x + w, y + h, Math.max(6, Math.min(16, h / 2)), token);
  }
}

function paintAlarm(pen: CanvasRenderingContext2D, right: number, bottom: number, side: number, token: (name: string) => string) {
  const corner = new Path2D(`M${right} ${bottom}h${-side}L${right} ${bottom - side}Z`);
  Object.assign(pen, { strokeStyle: token("surface"), lineWidth: 2, fillStyle: token("map-bad") }).stroke(corner);
  pen.fill(corner);
}
