import { ScrollText } from "lucide-preact";
import { AdminPage } from "../admin/AdminPage";
import { moment } from "../lib/format";
import { useLoad } from "../lib/load";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";

interface Action {
  time: string;
  account: string;
  from?: string;
  action: string;
  error?: string;
}

const columns: Column<Action>[] = [
  { title: "When", cell: (entry) => moment(entry.time) },
  { title: "Who", cell: (entry) => entry.account },
  { title: "From", optional: true, cell: (entry) => <span class="muted">{entry.from}</span> },
  {
    title: "What",
    cell: (entry) => (
      <>
        {entry.error && <Badge tone="bad">failed</Badge>} {entry.action}
        {entry.error && <div class="muted">{entry.error}</div>}
      </>
    ),
  },
];

export default function ActionsPage() {
  const load = useLoad<Action[]>("/api/admin/log", 10_000);
  const empty = (
    <Empty icon={ScrollText} title="Nothing yet">
      Each change that an admin makes in the console is listed here.
    </Empty>
  );
  return (
    <AdminPage>
      <Card title="What admins have done" flush>
        <Loaded load={load}>
          {(entries) => <Table label="Actions" columns={columns} rows={entries} rowKey={(entry) => entry.time} empty={empty} />}
        </Loaded>
      </Card>
    </AdminPage>
  );
}
