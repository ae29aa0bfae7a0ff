import { Link, Pencil, Plus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { AdminPage } from "../admin/AdminPage";
import { send } from "../lib/api";
import { ago } from "../lib/format";
import { useAction, useLoad } from "../lib/load";
import { me, type Role } from "../lib/me";
import { Button, Copyable, Field, type Values } from "../ui/controls";
import { confirm, Dialog, FormDialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";

interface Account {
  name: string;
  role: Role;
  user?: string;
  signs_in: "password" | "proxy" | "link";
  last_sign_in?: string;
}

interface Made {
  name: string;
  link: string;
}

const ways = { password: "Password", proxy: "Sign-on proxy", link: "Link" };
const pathOf = (account: Account) => `/api/admin/accounts/${encodeURIComponent(account.name)}`;

export default function AccountsPage() {
  const load = useLoad<Account[]>("/api/admin/accounts");
  const [filter, setFilter] = useState("");
  const [editing, setEditing] = useState<Account | "new">();
  const [made, setMade] = useState<Made>();
  const link = useAction(async (account: Account) => setMade(await send<Made>("POST", `${pathOf(account)}/link`)));
  const remove = useAction(async (account: Account) => {
    const text = "Its sign-ins and tokens end at once. The system account, its files and its jobs stay.";
    if (await confirm(`Remove ${account.name}?`, text, "Remove")) await send("DELETE", pathOf(account)).then(load.reload);
  });
  const save = async (values: Values) => {
    if (editing === "new") setMade(await send<Made>("POST", "/api/admin/accounts", values));
    else if (editing) await send("PUT", pathOf(editing), values);
    if (editing !== "new" && editing?.name === me().name) location.reload();
    load.reload();
  };
  const columns: Column<Account>[] = [
    { title: "Name", cell: (a) => a.name },
    { title: "Role", cell: (a) => <Badge tone={a.role === "admin" ? "info" : "plain"}>{a.role}</Badge> },
    { title: "Works as", cell: (a) => a.user ?? <span class="muted">none</span> },
    { title: "Signs in by", optional: true, cell: (a) => ways[a.signs_in] },
    {
      title: "Last sign-in",
      optional: true,
      cell: (a) => (a.last_sign_in ? ago(a.last_sign_in) : <span class="muted">never</span>),
    },
    {
      title: "Actions",
      heading: "",
      end: true,
      cell: (a) => (
        <>
          {a.signs_in !== "proxy" && (
            <Button small kind="quiet" icon={Pencil} label={`Change ${a.name}`} onClick={() => setEditing(a)} />
          )}
          {a.signs_in !== "proxy" && (
            <Button small kind="quiet" icon={Link} label={`New password link for ${a.name}`} onClick={() => link.run(a)} />
          )}
          <Button small kind="quiet" icon={Trash2} label={`Remove ${a.name}`} onClick={() => remove.run(a)} />
        </>
      ),
    },
  ];
  const actions = (
    <>
      <input
        type="search"
        aria-label="Filter accounts"
        placeholder="Filter"
        onInput={(event) => setFilter(event.currentTarget.value)}
      />
      <Button kind="primary" icon={Plus} onClick={() => setEditing("new")}>
        Add account
      </Button>
    </>
  );
  return (
    <AdminPage>
      <Card title="Who can sign in to the console" actions={actions} flush>
        <Loaded load={load}>
          {(accounts) => (
            <Table
              label="Accounts"
              columns={columns}
              rows={accounts.filter((a) => `${a.name} ${a.role} ${a.user ?? ""}`.includes(filter.trim().toLowerCase()))}
              rowKey={(a) => a.name}
              empty={<Empty title="No account matches">Clear the filter to see all.</Empty>}
            />
          )}
        </Loaded>
      </Card>
      {editing && (
        <AccountDialog account={editing === "new" ? undefined : editing} onSubmit={save} onClose={() => setEditing(undefined)} />
      )}
      {made && (
        <Dialog title={`Send this link to ${made.name}`} onClose={() => setMade(undefined)}>
          <p>It sets a password. It works once, within a week, and is not shown again.</p>
          <Copyable text={made.link} />
          <footer class="row">
            <Button onClick={() => setMade(undefined)}>Done</Button>
          </footer>
        </Dialog>
      )}
    </AdminPage>
  );
}

function AccountDialog({ account, ...dialog }: { account?: Account; onSubmit(values: Values): Promise<void>; onClose(): void }) {
  const [role, setRole] = useState<string>(account?.role ?? "member");
  return (
    <FormDialog title={account ? `Change ${account.name}` : "Add an account"} verb={account ? "Save" : "Add"} {...dialog}>
      {!account && (
        <Field label="Name">
          <input name="name" autocapitalize="none" required />
        </Field>
      )}
      <Field label="Role">
        <select name="role" value={role} onChange={(event) => setRole(event.currentTarget.value)}>
          <option value="guest">Guest: sees the status</option>
          <option value="member">Member: works</option>
          <option value="admin">Admin: manages the cluster</option>
        </select>
      </Field>
      {role !== "guest" && (
        <Field
          label="Works as"
          hint="The system account that owns its files and jobs. A member's is its own name unless you give another."
        >
          <input name="user" autocapitalize="none" defaultValue={account?.user} />
        </Field>
      )}
    </FormDialog>
  );
}
