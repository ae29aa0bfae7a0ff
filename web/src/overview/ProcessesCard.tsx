import { useState } from "preact/hooks";
import { bytes, count, duration } from "../lib/format";
import { useLoad } from "../lib/load";
import { may } from "../lib/me";
import { Loaded } from "../ui/states";
import { Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { every, inUnit, nodePath } from "./model";
import { Switch } from "./parts";

interface Process {
  pid: number;
  user: string;
  name: string;
  state: string;
  cpu: number;
  resident: number;
  age: number;
  command?: string;
}

const columns: Column<Process>[] = [
  { title: "PID", optional: true, cell: ({ pid }) => pid },
  { title: "User", cell: ({ user }) => user },
  { title: "State", optional: true, cell: ({ state }) => state },
  { title: "CPU", end: true, cell: ({ cpu }) => inUnit(cpu, "%") },
  { title: "Memory", end: true, cell: ({ resident }) => bytes(resident) },
  { title: "Age", end: true, optional: true, cell: ({ age }) => duration(age) },
  {
    title: "Command",
    cell: ({ command, name }) => (
      <span class="mono command" title={command}>
        {command ?? name}
      </span>
    ),
  },
];

export function ProcessesCard({ node }: { node: string }) {
  const load = useLoad<{ total: number; recent: boolean; processes: Process[] }>(`/api${nodePath(node)}/processes`, every);
  const [order, setOrder] = useState("cpu");
  const actions = <Switch label="Order" choices={{ cpu: "By CPU", memory: "By memory" }} chosen={order} onChoose={setOrder} />;
  return (
    <Card title="Processes" actions={actions}>
      <Loaded load={load}>
        {({ total, recent, processes }) => (
          <>
            <div class="overview-processes">
              <Table
                label="Processes"
                columns={columns}
                rows={order === "cpu" ? processes : processes.toSorted((a, b) => b.resident - a.resident)}
                rowKey={({ pid }) => pid}
                first={12}
              />
            </div>
            <small class="muted">
              {total > processes.length && `These are the busiest and largest of ${count(total)}. `}
              CPU is of one core, over {recent ? "the last few seconds" : "each process's life"}.
              {!may("admin") && " Only your own show their command lines."}
            </small>
          </>
        )}
      </Loaded>
    </Card>
  );
}
