import { Gauge, Play, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { send } from "../lib/api";
import { moment, plural } from "../lib/format";
import { useAction } from "../lib/load";
import { Button, Field, type Values } from "../ui/controls";
import { confirm, FormDialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { actionsColumn, Check, NodeSet, Text, wrapped } from "./parts";
import { proposeForm } from "./review";
import { useFresh } from "./task";

export interface Brief {
  id: number;
  bench: string;
  time?: string;
  nodes: string;
  figure: string;
  findings: number;
  unmeasured: number;
  error?: string;
}

export const kinds: Record<string, string> = { cpu: "CPU", memory: "Memory", net: "Network", disk: "Disk", hpl: "Linpack" };

function Found({ run }: { run: Brief }) {
  if (run.error) return wrapped(run.error);
  if (run.findings > 0) return <Badge tone="warn">{plural(run.findings, "finding")}</Badge>;
  return run.unmeasured > 0 ? <Badge tone="warn">{run.unmeasured} not measured</Badge> : <span class="muted">nothing</span>;
}

export default function BenchmarksPage() {
  const load = useFresh<Brief[]>("/api/admin/benchmarks");
  const [starting, setStarting] = useState(false);
  const remove = useAction(async ({ id, nodes }: Brief) => {
    if (await confirm(`Delete run ${id}?`, `Its figures for ${nodes} are gone for good.`, "Delete"))
      await send("DELETE", `/api/admin/benchmarks/${id}`).then(load.reload);
  });
  const columns: Column<Brief>[] = [
    {
      title: "Run",
      cell: (r) => (
        <a class="admin-whole" href={`/admin/benchmarks/${r.id}`}>
          {kinds[r.bench]}, run {r.id}
        </a>
      ),
    },
    { title: "When", optional: true, cell: (r) => r.time && moment(r.time) },
    { title: "Nodes", cell: (r) => wrapped(r.nodes) },
    { title: "Median", optional: true, cell: (r) => r.figure },
    { title: "Found", cell: (r) => <Found run={r} /> },
    actionsColumn((r) => <Button small kind="quiet" icon={Trash2} label={`Delete run ${r.id}`} onClick={() => remove.run(r)} />),
  ];
  const start = (
    <Button kind="primary" icon={Play} onClick={() => setStarting(true)}>
      Run a benchmark
    </Button>
  );
  const empty = (
    <Empty icon={Gauge} title="No runs yet">
      Run a benchmark to find slow nodes and links. Runs are kept, so that later ones can be compared with them.
    </Empty>
  );
  return (
    <AdminPage>
      <Card title="Runs" actions={start} flush>
        <Loaded load={load}>
          {(runs) => <Table label="Runs" columns={columns} rows={runs} rowKey={(r) => r.id} empty={empty} />}
        </Loaded>
      </Card>
      {starting && <StartDialog onClose={() => setStarting(false)} />}
    </AdminPage>
  );
}

function StartDialog({ onClose }: { onClose(): void }) {
  const [bench, setBench] = useState("cpu");
  const start = (values: Values) => proposeForm("benchmarks", { ...values, bench, small: "small" in values }, "Run");
  return (
    <FormDialog title="Run a benchmark" verb="Review" onSubmit={start} onClose={onClose}>
      <Field label="Benchmark">
        <select value={bench} onChange={(event) => setBench(event.currentTarget.value)}>
          {Object.entries(kinds).map(([kind, title]) => (
            <option key={kind} value={kind}>
              {title}
            </option>
          ))}
        </select>
      </Field>
      <NodeSet />
      {(bench === "net" || bench === "hpl") && (
        <Text
          label="Network"
          name="network"
          hint="An interface or range, such as ib0. Leave it empty for the one that ssh uses."
        />
      )}
      {bench === "disk" && <Text label="Folder" name="folder" value="/var/tmp" hint="The disk under it is measured." required />}
      {bench === "hpl" && <Check name="small">Solve a small matrix, to see that all works</Check>}
    </FormDialog>
  );
}
