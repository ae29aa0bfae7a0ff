import { ListChecks } from "lucide-preact";
import { duration, moment } from "../lib/format";
import { Empty, Loaded } from "../ui/states";
import { Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { type Task, TaskState, useFresh } from "./task";

const columns: Column<Task>[] = [
  {
    title: "Task",
    cell: (t) => (
      <a class="admin-wrap" href={`/admin/tasks?task=${t.task}`}>
        {t.title}
      </a>
    ),
  },
  { title: "State", cell: (t) => <TaskState task={t} /> },
  { title: "By", optional: true, cell: (t) => t.by },
  { title: "Started", optional: true, cell: (t) => moment(t.started) },
  {
    title: "Took",
    optional: true,
    end: true,
    cell: (t) => t.ended && duration((Date.parse(t.ended) - Date.parse(t.started)) / 1000),
  },
];

export default function TasksPage() {
  const load = useFresh<Task[]>("/api/admin/tasks", 3000);
  const empty = (
    <Empty icon={ListChecks} title="No tasks yet">
      Each change that is confirmed on these pages is kept here, with how it ended on every node.
    </Empty>
  );
  return (
    <AdminPage>
      <Card title="Changes and long work" flush>
        <Loaded load={load}>
          {(tasks) => <Table label="Tasks" columns={columns} rows={tasks} rowKey={(t) => t.task} empty={empty} />}
        </Loaded>
      </Card>
    </AdminPage>
  );
}
