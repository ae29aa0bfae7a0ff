import { Layers, Pencil, Plus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { useAction } from "../lib/load";
import { me } from "../lib/me";
import { Button, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { actionsColumn, Check, differing, NodeSet, Text, wrapped } from "./parts";
import { propose, proposeForm } from "./review";
import { useFresh } from "./task";

interface Queue {
  name: string;
  nodes: string;
  count: number;
  default: boolean;
  values: Values;
}

export default function QueuesPage() {
  const load = useFresh<{ queues: Queue[]; site_slurm?: string }>("/api/admin/queues");
  const [editing, setEditing] = useState<Queue | "new">();
  const remove = useAction((q: Queue) => propose("queues/remove", { name: q.name }, "Remove"));
  const site = load.data?.site_slurm;
  const or = (text: string | undefined, otherwise: string) => text || <span class="muted">{otherwise}</span>;
  const columns: Column<Queue>[] = [
    {
      title: "Queue",
      cell: (q) => (
        <>
          {q.name} {q.default && <Badge tone="info">default</Badge>}
        </>
      ),
    },
    { title: "Nodes", cell: (q) => wrapped(`${q.nodes} (${count(q.count)})`) },
    { title: "Time limit", optional: true, cell: (q) => or(q.values.time, "none") },
    { title: "Nodes a job", optional: true, cell: (q) => or(q.values.max_nodes, "any") },
    { title: "For", optional: true, cell: (q) => or(q.values.groups, "everybody") },
    actionsColumn((q) => (
      <>
        <Button small kind="quiet" icon={Pencil} label={`Change ${q.name}`} onClick={() => setEditing(q)} />
        <Button small kind="quiet" icon={Trash2} label={`Remove ${q.name}`} onClick={() => remove.run(q)} />
      </>
    )),
  ];
  const add = (
    <Button kind="primary" icon={Plus} disabled={me().demo || Boolean(site)} onClick={() => setEditing("new")}>
      Add queue
    </Button>
  );
  const empty = (
    <Empty icon={Layers} title={site ? "The site runs its own Slurm" : "No queues yet"}>
      {site
        ? `Its queues are set in ${site}.`
        : "With the first queue, Huddle sets up Slurm on the head and on that queue's nodes."}
    </Empty>
  );
  return (
    <AdminPage notInDemo="run queues">
      <Card title="Slurm's queues" actions={add} flush>
        <Loaded load={load}>
          {({ queues }) => <Table label="Queues" columns={columns} rows={queues} rowKey={(q) => q.name} empty={empty} />}
        </Loaded>
      </Card>
      {editing && <QueueDialog queue={editing === "new" ? undefined : editing} onClose={() => setEditing(undefined)} />}
    </AdminPage>
  );
}

function QueueDialog({ queue, onClose }: { queue?: Queue; onClose(): void }) {
  const before: Values = { ...queue?.values, default: String(queue?.default ?? false) };
  const save = ({ name = queue?.name, ...values }: Values) =>
    proposeForm(
      queue ? "queues/change" : "queues/add",
      { name, values: differing({ default: "false", ...values }, before) },
      "Apply",
    );
  return (
    <FormDialog title={queue ? `Change ${queue.name}` : "Add a queue"} verb="Review" onSubmit={save} onClose={onClose}>
      {!queue && <Text label="Name" name="name" required />}
      <NodeSet value={before.nodes} required={!queue} />
      {before.roles && <Text label="Roles" name="roles" value={before.roles} />}
      <div class="columns admin-pairs">
        <Text label="Time limit" name="time" value={before.time} hint="Such as 30m, 12h or 2d." />
        <Text label="Usual time" name="default_time" value={before.default_time} hint="For jobs that name none." />
        <Text label="Most nodes a job" name="max_nodes" value={before.max_nodes} />
        <Text label="Priority" name="priority" value={before.priority} />
      </div>
      <Text label="Only for the groups" name="groups" value={before.groups} hint="Leave it empty for everybody." />
      <Check name="default" checked={queue?.default}>
        Take the jobs that name no queue
      </Check>
    </FormDialog>
  );
}
