import { FileSpreadsheet, Plus, Users } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { plural } from "../lib/format";
import { me } from "../lib/me";
import { Button, Field, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { Check, Filter, Text, useTicks, words } from "./parts";
import { proposeForm } from "./review";
import { useFresh } from "./task";

interface User {
  user: string;
  uid: number;
  full_name: string;
  groups: string[];
  home: string;
  removed: boolean;
}

const largestTable = 2 << 20;

export default function UsersPage() {
  const load = useFresh<User[]>("/api/admin/users");
  const [filter, setFilter] = useState("");
  const [form, setForm] = useState<"user" | "class" | "remove">();
  const rows = (load.data ?? [])
    .filter((u) => `${u.user} ${u.full_name} ${u.groups.join(" ")}`.toLowerCase().includes(filter))
    .sort((a, b) => Number(a.removed) - Number(b.removed));
  const ticks = useTicks(rows, (u) => u.user, "users");
  const columns: Column<User>[] = [
    ticks.column,
    {
      title: "User",
      cell: (u) => (
        <>
          {u.user} {u.removed && <Badge>removed</Badge>}
        </>
      ),
    },
    { title: "Name", cell: (u) => u.full_name },
    { title: "Groups", optional: true, cell: (u) => u.groups.join(", ") },
    { title: "Home", optional: true, cell: (u) => u.home },
    { title: "UID", optional: true, end: true, cell: (u) => u.uid },
  ];
  const close = () => setForm(undefined);
  const remove = (values: Values) =>
    proposeForm("users/remove", { names: ticks.chosen, delete_homes: "homes" in values }, "Remove").then(ticks.clear);
  const actions = (
    <>
      <Filter label="Filter users" onInput={setFilter} />
      <Button disabled={ticks.chosen.length === 0 || me().demo} onClick={() => setForm("remove")}>
        Remove
      </Button>
      <Button icon={FileSpreadsheet} disabled={me().demo} onClick={() => setForm("class")}>
        Add a class
      </Button>
      <Button kind="primary" icon={Plus} disabled={me().demo} onClick={() => setForm("user")}>
        Add user
      </Button>
    </>
  );
  const empty = filter ? (
    <Empty title="No user matches">Clear the filter to see all.</Empty>
  ) : (
    <Empty icon={Users} title="No users yet">
      Add one person, or a whole class from a table. Each gets an account on the head and on every node.
    </Empty>
  );
  return (
    <AdminPage notInDemo="add or remove users">
      <Card title="System accounts" actions={actions} flush>
        <Loaded load={load}>
          {() => <Table label="Users" columns={columns} rows={rows} rowKey={(u) => u.user} empty={empty} />}
        </Loaded>
      </Card>
      {(form === "user" || form === "class") && <AddDialog isClass={form === "class"} onClose={close} />}
      {form === "remove" && (
        <FormDialog title={`Remove ${plural(ticks.chosen.length, "user")}`} verb="Review" onSubmit={remove} onClose={close}>
          <p>Their system accounts go from the head and every node. Their homes are kept, unless you say otherwise.</p>
          <Check name="homes">Delete their homes too, for good</Check>
        </FormDialog>
      )}
    </AdminPage>
  );
}

/** Leaves the encoding to the head, which knows those that spreadsheets save. */
async function base64Of(file?: File) {
  if (!file || file.size === 0) throw new Error("That file is empty.");
  if (file.size > largestTable) throw new Error("That file is larger than 2 MiB, and so is no table of a class.");
  return btoa(Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte)).join(""));
}

function AddDialog({ isClass, onClose }: { isClass: boolean; onClose(): void }) {
  const table = useRef<HTMLInputElement>(null);
  const add = async ({ groups, adopt, restore, ...one }: Values) => {
    const who = isClass ? { csv_base64: await base64Of(table.current?.files?.[0]) } : one;
    await proposeForm("users/add", { ...who, groups: words(groups), adopt: Boolean(adopt), restore: Boolean(restore) }, "Add");
  };
  return (
    <FormDialog title={isClass ? "Add a class" : "Add a user"} verb="Review" onSubmit={add} onClose={onClose}>
      {isClass ? (
        <Field
          label="Table"
          hint="A CSV file with a column headed login, and perhaps name, groups, uid, shell and key. One bad row stops all."
        >
          <input ref={table} type="file" accept=".csv,.tsv,.txt" required />
        </Field>
      ) : (
        <>
          <Text label="Login" name="name" required />
          <Text label="Full name" name="full_name" />
          <Field label="Public ssh key" hint="Only for logging in from outside by ssh.">
            <textarea name="key" rows={2} class="mono" spellcheck={false} />
          </Field>
        </>
      )}
      <Text label={isClass ? "Groups for all" : "Groups"} name="groups" hint="Those that are new are made." />
      <div class="admin-tight">
        <Check name="adopt">Adopt an account that the head has already</Check>
        <Check name="restore">Restore a removed user, with the same home</Check>
      </div>
    </FormDialog>
  );
}
