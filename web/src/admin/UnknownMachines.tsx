import { useState } from "preact/hooks";
import { ago, plural } from "../lib/format";
import { Button, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { NodeSet, useTicks } from "./parts";
import { proposeForm } from "./review";

export interface Machine {
  mac: string;
  firmware: string;
  first: string;
  last: string;
}

export function UnknownMachines({ machines, free }: { machines: Machine[]; free: string }) {
  const [naming, setNaming] = useState<string[]>();
  const ticks = useTicks(machines, (m) => m.mac, "machines");
  const columns: Column<Machine>[] = [
    ticks.column,
    { title: "MAC", cell: (m) => <span class="mono">{m.mac}</span> },
    { title: "Firmware", optional: true, cell: (m) => m.firmware },
    { title: "First asked", optional: true, cell: (m) => ago(m.first) },
    { title: "Last asked", cell: (m) => ago(m.last) },
  ];
  const name = ({ nodes }: Values) => proposeForm("nodes/name", { machines: naming, nodes }, "Give the names");
  const action = free ? (
    <Button kind="primary" disabled={ticks.chosen.length === 0} onClick={() => setNaming(ticks.chosen)}>
      Give names
    </Button>
  ) : (
    <p class="muted">
      No name is free: add nodes in the <a href="/admin/file">cluster file</a>.
    </p>
  );
  return (
    <Card title="New machines that ask to boot" actions={action} flush>
      <Table label="New machines" columns={columns} rows={machines} rowKey={(m) => m.mac} first={8} />
      {naming && (
        <FormDialog
          title={`Name ${plural(naming.length, "machine")}`}
          verb="Review"
          onSubmit={name}
          onClose={() => setNaming(undefined)}
        >
          <NodeSet
            label="Names"
            value={free}
            hint="The machines get the free ones among these, in the order in which they first asked."
          />
        </FormDialog>
      )}
    </Card>
  );
}
