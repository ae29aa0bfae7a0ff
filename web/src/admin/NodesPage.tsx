import { ScrollText, Server } from "lucide-preact";
import { useState } from "preact/hooks";
import { withQuery } from "../lib/api";
import { ago, count, plural } from "../lib/format";
import { useLoad } from "../lib/load";
import { useQuery } from "../lib/router";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import { Empty, Loaded, Notice } from "../ui/states";
import { Badge, Card, type Tone } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { NodeActions } from "./NodeActions";
import { actionsColumn, useTicks, wrapped } from "./parts";
import { LogLines, useFresh } from "./task";
import { type Machine, UnknownMachines } from "./UnknownMachines";

interface Node {
  node: string;
  role?: string;
  address?: string;
  stage: string;
  since?: string;
  image?: string;
  version?: number;
  trouble?: string;
  notes?: string;
  slurm?: string;
  reason?: string;
  drained?: boolean;
}

interface Nodes {
  nodes: Node[];
  unknown: Machine[];
  free: string;
  slurm_error?: string;
}

const stageTones: Record<string, Tone> = { ready: "good", lost: "bad", unseen: "plain", unknown: "plain" };

const views: Record<string, (n: Node) => boolean> = {
  All: () => true,
  "Need attention": (n) => Boolean(n.notes || n.reason) || n.stage === "lost",
  Ready: (n) => n.stage === "ready",
  Booting: (n) => !stageTones[n.stage],
  "Lost or unseen": (n) => n.stage === "lost" || n.stage === "unseen",
  Drained: (n) => Boolean(n.drained),
};

export default function NodesPage() {
  const [set, setSet] = useQuery("nodes");
  const [view, setView] = useQuery("show", "All");
  const [logged, setLogged] = useState<string>();
  const load = useFresh<Nodes>(withQuery("/api/admin/nodes", { nodes: set || undefined }), 3000);
  const { nodes = [], unknown = [], free = "", slurm_error } = load.data ?? {};
  const rows = nodes.filter(views[view] ?? Boolean);
  const ticks = useTicks(rows, (n) => n.node, "nodes");
  const columns: Column<Node>[] = [
    ticks.column,
    { title: "Node", cell: (n) => <a href={`/nodes/${encodeURIComponent(n.node)}`}>{n.node}</a> },
    { title: "Stage", cell: (n) => <Badge tone={stageTones[n.stage] ?? (n.trouble ? "warn" : "info")}>{n.stage}</Badge> },
    { title: "Since", optional: true, cell: (n) => <span class="admin-whole">{n.since && ago(n.since)}</span> },
    { title: "Role", optional: true, cell: (n) => n.role },
    { title: "Address", optional: true, cell: (n) => n.address },
    { title: "Image", optional: true, cell: (n) => (n.version ? `${n.image}:${n.version}` : n.image) },
    { title: "Slurm", optional: true, cell: (n) => n.slurm && (n.reason ? <Badge tone="warn">{n.slurm}</Badge> : n.slurm) },
    { title: "Notes", cell: (n) => wrapped([n.notes, n.reason].filter(Boolean).join("; ")) },
    actionsColumn((n) => (
      <Button small kind="quiet" icon={ScrollText} label={`Log of ${n.node}`} onClick={() => setLogged(n.node)} />
    )),
  ];
  const filters = (
    <>
      <input
        type="search"
        aria-label="Filter by node set"
        placeholder="n[01-64] or @role"
        spellcheck={false}
        defaultValue={set}
        onChange={(event) => setSet(event.currentTarget.value.trim())}
        onInput={(event) => event.currentTarget.value || setSet("")}
      />
      <select aria-label="Show" value={view} onChange={(event) => setView(event.currentTarget.value)}>
        {Object.entries(views).map(([name, holds]) => (
          <option key={name} value={name}>
            {name} ({count(nodes.filter(holds).length)})
          </option>
        ))}
      </select>
    </>
  );
  const empty =
    set || nodes.length > 0 ? (
      <Empty title="No node matches">Clear the filters to see all.</Empty>
    ) : (
      <Empty icon={Server} title="No nodes yet">
        <p>
          List them under <code>nodes</code> in the <a href="/admin/file">cluster file</a>.
        </p>
      </Empty>
    );
  return (
    <AdminPage notInDemo="switch, reboot, drain or discover nodes">
      {unknown.length > 0 && <UnknownMachines machines={unknown} free={free} />}
      {slurm_error && <Notice tone="warn">Slurm's states are not shown: {slurm_error}.</Notice>}
      <Card title={load.data ? plural(rows.length, "node") : "Nodes"} actions={filters} flush>
        <NodeActions nodes={ticks.chosen} onDone={ticks.clear} />
        <Loaded load={load}>
          {() => <Table label="Nodes" columns={columns} rows={rows} rowKey={(n) => n.node} empty={empty} />}
        </Loaded>
      </Card>
      {logged && <NodeLog node={logged} onClose={() => setLogged(undefined)} />}
    </AdminPage>
  );
}

function NodeLog({ node, onClose }: { node: string; onClose(): void }) {
  const load = useLoad<string[]>(`/api/admin/nodes/${encodeURIComponent(node)}/log`, 3000);
  const nothing = <Empty title="Nothing is logged yet">A node that boots from the head sends its log here.</Empty>;
  return (
    <Dialog title={`Log of ${node}`} wide onClose={onClose}>
      <Loaded load={load}>{(lines) => (lines.length > 0 ? <LogLines label="Log" lines={lines} /> : nothing)}</Loaded>
      <footer class="row">
        <Button onClick={onClose}>Close</Button>
      </footer>
    </Dialog>
  );
}
