import { BellOff, CircleCheck } from "lucide-preact";
import { useState } from "preact/hooks";
import { send } from "../lib/api";
import { ago, duration, moment } from "../lib/format";
import { useAction } from "../lib/load";
import { Button, Field, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Empty, Loaded, Notice } from "../ui/states";
import { Badge, Card, type Tone } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { toast } from "../ui/toast";
import { AdminPage } from "./AdminPage";
import { actionsColumn, NodeSet, Text, wrapped } from "./parts";
import { type Rule, Rules } from "./Rules";
import { useFresh } from "./task";

interface Scope {
  nodes: string;
  rule?: string;
}

interface Alarm extends Scope {
  id: number;
  state: string;
  since: string;
  ended?: string;
  no_data?: string;
  /** The first few faults, in words. */
  seen: string;
}

interface Silence extends Scope {
  id: number;
  until: string;
  reason?: string;
}

interface Alarms {
  alarms: Alarm[];
  silences: Silence[];
  failures: { action: string; rule?: string; time: string; error: string; retrying: boolean }[];
  rules: Rule[];
}

const tones: Record<string, Tone> = { firing: "bad", silenced: "warn", resolved: "good" };

const common: Column<Alarm>[] = [
  { title: "Rule", cell: (a) => a.rule },
  { title: "State", cell: (a) => <Badge tone={tones[a.state]}>{a.state}</Badge> },
  { title: "Nodes", cell: (a) => wrapped(a.nodes) },
  { title: "Seen", optional: true, cell: (a) => wrapped(a.seen) },
  { title: "Began", optional: true, cell: (a) => <span class="admin-whole">{ago(a.since)}</span> },
];

const past: Column<Alarm>[] = [
  ...common,
  { title: "Lasted", optional: true, end: true, cell: (a) => duration((Date.parse(a.ended ?? "") - Date.parse(a.since)) / 1000) },
];

export default function AlarmsPage() {
  const load = useFresh<Alarms>("/api/admin/alarms", 5000);
  return (
    <AdminPage>
      <Loaded load={load}>{(all) => <Lists {...all} reload={load.reload} />}</Loaded>
    </AdminPage>
  );
}

function Lists({ alarms, silences, failures, rules, reload }: Alarms & { reload(): void }) {
  const [silencing, setSilencing] = useState<Scope>();
  const post = (verb: string, body: unknown) => send("POST", `/api/admin/alarms/${verb}`, body).finally(reload);
  const dismiss = useAction((a: Alarm) => post("dismiss", { nodes: a.no_data, rule: a.rule }));
  const lift = useAction(({ nodes, rule }: Silence) =>
    post("unsilence", { nodes, rule }).then(() =>
      toast(rule ? "The silence is lifted." : `All silences of ${nodes} are lifted.`),
    ),
  );
  const actions = actionsColumn((a: Alarm) => (
    <>
      {a.no_data && (
        <Button small kind="quiet" onClick={() => dismiss.run(a)}>
          Dismiss
        </Button>
      )}
      {a.state === "firing" && (
        <Button small kind="quiet" icon={BellOff} label={`Silence ${a.rule} on ${a.nodes}`} onClick={() => setSilencing(a)} />
      )}
    </>
  ));
  const silenceColumns: Column<Silence>[] = [
    { title: "Rule", cell: (s) => s.rule ?? "every rule" },
    { title: "Nodes", cell: (s) => wrapped(s.nodes) },
    { title: "Until", cell: (s) => moment(s.until) },
    { title: "Reason", optional: true, cell: (s) => wrapped(s.reason) },
    actionsColumn((s) => (
      <Button small disabled={lift.busy} onClick={() => lift.run(s)}>
        Lift
      </Button>
    )),
  ];
  const silence = (
    <Button icon={BellOff} onClick={() => setSilencing({ nodes: "" })}>
      Silence nodes
    </Button>
  );
  const ended = alarms.filter((a) => a.ended);
  return (
    <>
      {failures.slice(-5).map((f) => (
        <Notice key={`${f.rule} ${f.action} ${f.time}`} tone="warn">
          {f.rule ?? "alarms"}: {f.action} failed {ago(f.time)}, and {f.retrying ? "is tried again" : "was given up"}: {f.error}
        </Notice>
      ))}
      <Card title="Open" actions={silence} flush>
        <Table
          label="Open alarms"
          columns={[...common, actions]}
          rows={alarms.filter((a) => !a.ended)}
          rowKey={(a) => a.id}
          empty={<Empty icon={CircleCheck} title="No alarm is open" />}
        />
      </Card>
      {silences.length > 0 && (
        <Card title="Silences" flush>
          <Table label="Silences" columns={silenceColumns} rows={silences} rowKey={(s) => s.id} />
        </Card>
      )}
      <Rules rules={rules} />
      {ended.length > 0 && (
        <Card title="Past" flush>
          <Table label="Past alarms" columns={past} rows={ended} rowKey={(a) => `${a.id} ${a.nodes} ${a.ended}`} first={20} />
        </Card>
      )}
      {silencing && (
        <FormDialog
          title="Silence alarms"
          verb="Silence"
          onSubmit={(values: Values) => post("silence", values)}
          onClose={() => setSilencing(undefined)}
        >
          <p>The alarms are still listed, but tell nobody and drain nothing.</p>
          <NodeSet value={silencing.nodes} />
          <Field label="Rule">
            <select
              name="rule"
              value={silencing.rule ?? ""}
              onChange={(event) => setSilencing({ nodes: silencing.nodes, rule: event.currentTarget.value })}
            >
              <option value="">Every rule</option>
              {rules.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </Field>
          <Text label="For" name="for" value="2h" hint="Such as 30m, 4h or 2d." required />
          <Text label="Reason" name="reason" />
        </FormDialog>
      )}
    </>
  );
}
