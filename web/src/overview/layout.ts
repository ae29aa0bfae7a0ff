import type { Brief } from "./model";

export interface Cell {
  node: Brief;
  x: number;
  y: number;
}

export interface Layout {
  /** Every cell has this size. */
  cell: { width: number; height: number };
  cells: Cell[];
  labels: { title: string; size: number; x: number; y: number; width: number }[];
  height: number;
}

type Groups = [string, Brief[]][];

/** A name less its last number, which on many clusters is the rack. */
const stem = (node: Brief) => node.node.replace(/\d+(?=\D*$)/, "*");
const role = (node: Brief) => node.role ?? "no role";

function groupBy(nodes: Brief[], key: (node: Brief) => string): Groups {
  const groups = new Map<string, Brief[]>();
  for (const node of nodes) {
    const name = key(node);
    if (!groups.get(name)?.push(node)) groups.set(name, [node]);
  }
  return [...groups];
}

/** Groups by names where they tell more than roles do, unless that leaves crumbs. */
export function group(nodes: Brief[]): Groups {
  const [byStem, byRole] = [groupBy(nodes, stem), groupBy(nodes, role)];
  return byStem.length > byRole.length && byStem.length * 4 <= nodes.length ? byStem : byRole;
}

// Below the smallest, the marks of the states cannot be told apart, so the map grows instead.
const sizes = [108, 84, 64, 48, 42, 36, 30, 26, 24, 22, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10];
/** From these sizes on, a cell has its node's number, or its name and value. */
export const [numbered, labelled] = [26, 48];
const [labelHeight, narrowest, groupGap] = [20, 56, 14];

/** Sets the groups side by side as far as they fit, each with so many rows if it can. */
function shelve(groups: Groups, width: number, size: number, rows: number): Layout {
  const gap = size >= labelled ? 6 : size >= 20 ? 3 : size >= 12 ? 2 : 1;
  const tiles = Math.max(1, Math.floor((width + gap) / (size * 1.6 + gap)));
  const cell = { width: size >= labelled ? Math.floor((width + gap) / tiles) - gap : size, height: size };
  const [across, down, above] = [cell.width + gap, size + gap, groups.length > 1 ? labelHeight : 0];
  const layout: Layout = { cell, cells: [], labels: [], height: 0 };
  let [x, y] = [0, 0];
  for (const [title, nodes] of groups) {
    const columns = Math.max(1, Math.min(Math.ceil(nodes.length / rows), Math.floor((width + gap) / across)));
    const taken = Math.max(columns * across - gap, narrowest);
    if (x > 0 && x + taken > width) [x, y] = [0, layout.height + groupGap - 4];
    if (above) layout.labels.push({ title, size: nodes.length, x, y, width: taken });
    nodes.forEach((node, i) => {
      layout.cells.push({ node, x: x + (i % columns) * across, y: y + above + Math.floor(i / columns) * down });
    });
    layout.height = Math.max(layout.height, y + above + Math.ceil(nodes.length / columns) * down - gap);
    x += taken + groupGap;
  }
  return layout;
}

/** Takes the largest cells with which the map is not too high. */
export function arrange(groups: Groups, width: number): Layout {
  const count = groups.reduce((sum, [, nodes]) => sum + nodes.length, 0);
  const wantedHeight = width < 500 ? 520 : 340;
  const lowest = (size: number) =>
    [4, 8, 5, 6, 3, 2, 1].map((rows) => shelve(groups, width, size, rows)).reduce((a, b) => (b.height < a.height * 0.9 ? b : a));
  for (const size of sizes.filter((each) => count * each * each <= width * wantedHeight)) {
    const layout = lowest(size);
    if (layout.height <= wantedHeight) return layout;
  }
  return lowest(Math.min(...sizes));
}

/** Returns the place of the nearest cell in the next row up or down. */
export function beside(cells: Cell[], from: number, direction: 1 | -1): number {
  const { x = 0, y = 0 } = cells[from] ?? {};
  let [best, least] = [from, Number.POSITIVE_INFINITY];
  cells.forEach((cell, i) => {
    const distance = (cell.y - y) * direction * 10_000 + Math.abs(cell.x - x);
    if ((cell.y - y) * direction > 0 && distance < least) [best, least] = [i, distance];
  });
  return best;
}
