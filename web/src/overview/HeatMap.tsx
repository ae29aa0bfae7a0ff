import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count } from "../lib/format";
import { go } from "../lib/router";
import { useStore } from "../lib/store";
import { theme } from "../lib/theme";
import { arrange, beside, group, type Layout } from "./layout";
import { type Brief, inUnit, nodePath, states, titleOf } from "./model";
import { paint, type Scale } from "./paint";
import { StateBadge, useWidth } from "./parts";

function Painted({ layout, width, scale }: { layout: Layout; width: number; scale?: Scale }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const look = useStore(theme);
  useLayoutEffect(() => {
    if (canvas.current) paint(canvas.current, layout, width, scale);
  }, [layout, width, scale, look]);
  return <canvas ref={canvas} style={{ width: `${width}px`, height: `${layout.height}px` }} />;
}

/** Is one cell, for the legend. */
export function Swatch({ state, alarms }: Pick<Brief, "state" | "alarms">) {
  const cells = [{ node: { node: "", state, alarms, gauges: { swatch: 50 } }, x: 0, y: 0 }];
  const layout = { cell: { width: 14, height: 14 }, cells, labels: [], height: 14 };
  return <Painted layout={layout} width={14} scale={{ gauge: "swatch", unit: "", low: 0, high: 100 }} />;
}

export function HeatMap({ nodes, scale }: { nodes: Brief[]; scale: Scale }) {
  const [box, width] = useWidth();
  const layout = useMemo(() => (width > 0 ? arrange(group(nodes), width) : undefined), [nodes, width]);
  const [pointed, point] = useState<string>();
  const { cells = [], cell: size = { width: 0, height: 0 } } = layout ?? {};
  const at = cells.findIndex((cell) => cell.node.node === pointed);
  const cell = cells[at];

  const under = (event: MouseEvent) => {
    const { left = 0, top = 0 } = box.current?.getBoundingClientRect() ?? {};
    const [x, y] = [event.clientX - left, event.clientY - top];
    return cells.find(
      (each) => x >= each.x - 1 && x <= each.x + size.width + 1 && y >= each.y - 1 && y <= each.y + size.height + 1,
    )?.node.node;
  };
  const open = (node?: string) => node && go(nodePath(node));
  const press = (event: KeyboardEvent) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const to = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: beside(cells, at, -1),
      ArrowDown: beside(cells, at, 1),
      Home: 0,
      End: cells.length - 1,
    }[event.key];
    if (event.key === "Enter") open(pointed);
    if (event.key === "Escape") point(undefined);
    if (to === undefined) return;
    event.preventDefault();
    point(cells[Math.max(0, Math.min(cells.length - 1, to))]?.node.node);
    requestAnimationFrame(() => box.current?.querySelector(".cursor")?.scrollIntoView({ block: "nearest" }));
  };

  return (
    <div
      ref={box}
      class="heat-map"
      role="listbox"
      tabIndex={0}
      aria-label={`Heat map of ${count(nodes.length)} nodes`}
      aria-description="Arrow keys move between nodes, and Enter opens one."
      aria-activedescendant={cell && `pointed-${at}`}
      onPointerMove={(event) => point(under(event))}
      onPointerLeave={() => point(undefined)}
      onClick={(event) => open(under(event))}
      onFocus={(event) => event.currentTarget.matches(":focus-visible") && point(pointed ?? cells[0]?.node.node)}
      onBlur={() => point(undefined)}
      onKeyDown={press}
    >
      {layout && <Painted layout={layout} width={width} scale={scale} />}
      {layout?.labels.map((label) => (
        <span key={label.title} class="group" style={{ left: `${label.x}px`, top: `${label.y}px`, maxWidth: `${label.width}px` }}>
          {label.title}
        </span>
      ))}
      {cell && (
        <div
          id={`pointed-${at}`}
          class="cursor"
          role="option"
          aria-selected
          tabIndex={-1}
          style={{ left: `${cell.x}px`, top: `${cell.y}px`, width: `${size.width}px`, height: `${size.height}px` }}
        >
          <Tip node={cell.node} scale={scale} shift={Math.min(0, width - cell.x - tipWidth)} />
        </div>
      )}
    </div>
  );
}

const tipWidth = 230;

function Tip({ node, scale, shift }: { node: Brief; scale: Scale; shift: number }) {
  const value = node.gauges[scale.gauge];
  return (
    <div class="tip" style={{ left: `${shift}px`, width: `${tipWidth}px` }}>
      <div class="row">
        <strong class="grow">{node.node}</strong>
        <StateBadge state={node.state} />
      </div>
      <p>
        {titleOf(scale.gauge)}: {value === undefined ? "no value" : inUnit(value, scale.unit)}
      </p>
      {node.slurm && <p>Slurm: {node.slurm}</p>}
      {node.alarms && <p>Alarms: {node.alarms.join(", ")}</p>}
      {node.state !== "up" && <p class="muted">{node.note ?? states[node.state].means}</p>}
    </div>
  );
}
