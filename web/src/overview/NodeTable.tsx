import { ArrowDown } from "lucide-preact";
import { useState } from "preact/hooks";
import { type Column, Table } from "../ui/table";
import { type Brief, inUnit, nodePath, type Total, titleOf } from "./model";
import { StateBadge } from "./parts";

export const tableGauges = ["cpu_used", "memory_used", "load"];

export function NodeTable({ nodes, totals }: { nodes: Brief[]; totals: Total[] }) {
  const [order, setOrder] = useState<string>();
  const figure = ({ gauge, unit }: Total): Column<Brief> => ({
    title: titleOf(gauge),
    heading: (
      <button
        type="button"
        class="overview-sort"
        aria-pressed={gauge === order}
        onClick={() => setOrder(gauge === order ? undefined : gauge)}
      >
        {gauge === order && <ArrowDown size={12} />}
        {titleOf(gauge)}
      </button>
    ),
    end: true,
    cell: ({ gauges }) => (gauges[gauge] === undefined ? "–" : inUnit(gauges[gauge], unit)),
  });
  const columns: Column<Brief>[] = [
    { title: "Node", cell: ({ node }) => <a href={nodePath(node)}>{node}</a> },
    { title: "State", cell: ({ state }) => <StateBadge state={state} /> },
    ...totals.map(figure),
    {
      title: "Notes",
      optional: true,
      cell: ({ alarms = [], note }) => (
        <span class="muted">{[...alarms.map((rule) => `alarm ${rule}`), ...(note ? [note] : [])].join("; ")}</span>
      ),
    },
  ];
  const rows = order ? nodes.toSorted((a, b) => (b.gauges[order] ?? -1) - (a.gauges[order] ?? -1)) : nodes;
  return (
    <div class="overview-node-table">
      <Table label="Nodes" columns={columns} rows={rows} rowKey={(node) => node.node} />
    </div>
  );
}
