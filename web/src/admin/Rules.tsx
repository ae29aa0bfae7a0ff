import { Pencil, Plus, Send, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { send } from "../lib/api";
import { duration } from "../lib/format";
import { useAction } from "../lib/load";
import { Button, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Empty } from "../ui/states";
import { Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { toast } from "../ui/toast";
import { actionsColumn, Check, differing, NodeSet, Text, wrapped } from "./parts";
import { propose, proposeForm } from "./review";

export interface Rule {
  name: string;
  when: string;
  for_seconds: number;
  nodes?: string;
  drains: boolean;
  tells: string[];
  values: Values;
}

export function Rules({ rules }: { rules: Rule[] }) {
  const [editing, setEditing] = useState<Rule | "new">();
  const remove = useAction(({ name }: Rule) => propose("rules/remove", { name }, "Remove"));
  const test = useAction(async ({ name }: Rule) => {
    for (const { action, error } of await send<{ action: string; error?: string }[]>("POST", "/api/admin/alarms/test", {
      name,
    })) {
      toast(error ? `The test by ${action} failed: ${error}` : `The test went out by ${action}.`, error ? "bad" : "good");
    }
  });
  const columns: Column<Rule>[] = [
    { title: "Rule", cell: (r) => r.name },
    {
      title: "Fires when",
      cell: (r) => (
        <>
          <span class="mono admin-wrap">{r.when}</span>{" "}
          {r.for_seconds > 0 && <span class="muted admin-whole">for {duration(r.for_seconds)}</span>}
        </>
      ),
    },
    { title: "Nodes", optional: true, cell: (r) => wrapped(r.nodes ?? "all") },
    {
      title: "Then",
      optional: true,
      cell: (r) => [...r.tells, ...(r.drains ? ["drain"] : [])].join(", ") || <span class="muted">only listed</span>,
    },
    actionsColumn((r) => (
      <>
        {r.tells.length > 0 && (
          <Button small kind="quiet" icon={Send} label={`Test ${r.name}`} disabled={test.busy} onClick={() => test.run(r)} />
        )}
        <Button small kind="quiet" icon={Pencil} label={`Change ${r.name}`} onClick={() => setEditing(r)} />
        <Button small kind="quiet" icon={Trash2} label={`Remove ${r.name}`} onClick={() => remove.run(r)} />
      </>
    )),
  ];
  const add = (
    <Button icon={Plus} onClick={() => setEditing("new")}>
      Add rule
    </Button>
  );
  const empty = <Empty title="No rules">Nothing is watched. Add a rule.</Empty>;
  return (
    <Card title="Rules" actions={add} flush>
      <Table label="Rules" columns={columns} rows={rules} rowKey={(r) => r.name} empty={empty} />
      {editing && <RuleDialog rule={editing === "new" ? undefined : editing} onClose={() => setEditing(undefined)} />}
    </Card>
  );
}

function RuleDialog({ rule, onClose }: { rule?: Rule; onClose(): void }) {
  const before: Values = { ...rule?.values, when: rule?.values.when || rule?.when || "", drain: String(rule?.drains ?? false) };
  const save = ({ name = rule?.name, ...values }: Values) =>
    proposeForm(rule ? "rules/change" : "rules/add", { name, values: differing({ drain: "false", ...values }, before) }, "Apply");
  return (
    <FormDialog title={rule ? `Change ${rule.name}` : "Add a rule"} verb="Review" onSubmit={save} onClose={onClose}>
      {!rule && <Text label="Name" name="name" required />}
      <Text label="When" name="when" value={before.when} hint="A gauge and a limit, such as temperature > 85." required />
      <Text label="For" name="for" value={before.for} hint="How long that must hold, such as 30s or 5m." />
      <NodeSet value={before.nodes} required={false} hint="Leave it empty to watch all." />
      <Text label="Mail to" name="mail" value={before.mail} hint="Commands and webhooks are set in the cluster file." />
      <Check name="drain" checked={rule?.drains}>
        Drain a node while it fires
      </Check>
    </FormDialog>
  );
}
