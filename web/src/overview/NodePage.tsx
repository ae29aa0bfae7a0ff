import { Fragment } from "preact";
import { count, sentence } from "../lib/format";
import { useLoad } from "../lib/load";
import { may } from "../lib/me";
import type { PageProps } from "../lib/router";
import { Loaded, Notice } from "../ui/states";
import { Card, Page } from "../ui/surfaces";
import { Table } from "../ui/table";
import { AlarmsCard } from "./AlarmsCard";
import { HistoryCard, type Panel, useHistory } from "./HistoryCard";
import { between, every, inUnit, type Node, nodePath, type Reading, states, titleOf } from "./model";
import { ProcessesCard } from "./ProcessesCard";
import { Figure, Meter, StateBadge } from "./parts";
import { isOld, JobTable, SlurmNotice } from "./slurm";
import "./overview.css";

const panels: Panel[] = [
  { title: "CPU", unit: "%", gauges: { cpu_used: "used", cpu_iowait: "I/O wait" } },
  { title: "Memory", unit: "%", gauges: { memory_used: "used", swap_used: "swap" } },
  { title: "Load", unit: "", gauges: { load: "over a minute" } },
  { title: "Temperature", unit: "°C", gauges: { temperature: "hottest" } },
  { title: "Network", unit: "B/s", gauges: { net_received: "in", net_sent: "out" } },
  { title: "InfiniBand", unit: "B/s", gauges: { ib_received: "in", ib_sent: "out" } },
  { title: "Disk traffic", unit: "B/s", gauges: { disk_read: "read", disk_written: "written" } },
  { title: "Disk space", unit: "%", gauges: { disk_used: "" } },
  { title: "Pressure", unit: "%", gauges: { pressure_cpu: "CPU", pressure_memory: "memory", pressure_io: "I/O" } },
  { title: "GPU", unit: "%", gauges: { gpu_used: "" } },
  { title: "GPU memory", unit: "%", gauges: { gpu_memory_used: "" } },
  { title: "GPU temperature", unit: "°C", gauges: { gpu_temperature: "" } },
  { title: "GPU power", unit: "W", gauges: { gpu_power: "" } },
];

export default function NodePage({ params: { name = "" } }: PageProps) {
  return <OneNode key={name} name={name} />; // so that nothing is kept from another node
}

function OneNode({ name }: { name: string }) {
  const load = useLoad<Node>(`/api${nodePath(name)}`, every);
  const history = useHistory(panels, name);
  const status = load.data && !load.error && <StateBadge state={load.data.state} />;
  return (
    <Page title={name} under={{ href: "/", title: "Overview" }} status={status}>
      <Loaded load={load}>
        {(node) => (
          <>
            <Notices node={node} />
            {node.sample && <Figures node={node} />}
            <Facts node={node} />
            {node.slurm.jobs.length > 0 && (
              <Card title="Jobs" flush>
                <JobTable word={node.slurm} jobs={node.slurm.jobs} now={node.time} />
              </Card>
            )}
            <HistoryCard asked={history} sampled={node.sample !== undefined} />
            {may("member") && node.stage === "ready" && <ProcessesCard node={name} />}
            {node.sample?.gauges && <Gauges readings={node.sample.gauges} units={node.units} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Notices({ node }: { node: Node }) {
  const { tone, means } = states[node.state];
  const notes = [
    node.trouble,
    node.stage === "ready" && node.no_sample && `No sample: ${node.no_sample}`,
    node.stale && `Not up to date: ${node.stale}`,
    node.reboot && `It needs a reboot: ${node.reboot.join(", ")}`,
    ...(node.sample?.troubles ?? []),
  ].flatMap((note) => (note ? sentence(note) : []));
  if (node.state !== "up") notes.unshift(means);
  return (
    <>
      <SlurmNotice word={node.slurm} now={node.time} />
      {notes.length > 0 && <Notice tone={node.state === "up" ? "warn" : tone}>{notes.join("\n")}</Notice>}
    </>
  );
}

function Figures({ node }: { node: Node }) {
  const figure = (gauge: string, note: string) => {
    const found = node.sample?.gauges?.filter((each) => each.gauge === gauge).toSorted((a, b) => b.value - a.value)[0];
    const unit = node.units[gauge] ?? "";
    return (
      <Figure
        title={titleOf(gauge)}
        value={found && inUnit(found.value, unit)}
        note={found ? note + (found.item ?? "") : "no value"}
      >
        {unit === "%" && <Meter whole={100} parts={[[found?.value ?? 0]]} />}
      </Figure>
    );
  };
  return (
    <div class="overview-figures">
      {figure("cpu_used", "of all cores")}
      {figure("memory_used", "in use")}
      {figure("disk_used", "fullest: ")}
      {figure("load", "over one minute")}
      {figure("uptime", "since its boot")}
    </div>
  );
}

function List({ facts, stale }: { facts: Record<string, string | undefined>; stale?: boolean }) {
  return (
    <dl class={stale ? "overview-node-facts stale" : "overview-node-facts"}>
      {Object.entries(facts)
        .filter(([, text]) => text)
        .map(([title, text]) => (
          <Fragment key={title}>
            <dt>{title}</dt>
            <dd>{text}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

function Facts({ node }: { node: Node }) {
  const { stage, since, image, version, slurm } = node;
  const machine = {
    Stage: since ? `${stage}, for ${between(since, node.time)}` : stage,
    Role: node.role,
    Address: node.address,
    MAC: node.mac,
    Image: version ? `${image}, version ${version}` : image,
  };
  const batch = slurm.node && {
    State: slurm.node.state,
    Reason: slurm.node.reason,
    Queues: slurm.node.queues.join(", "),
    Cores: `${count(slurm.node.used_cpus)} of ${count(slurm.node.cpus)} in use`,
  };
  return (
    <div class="columns">
      <Card title="Machine">
        <List facts={machine} />
      </Card>
      <Card title="Slurm">
        {batch ? (
          <List facts={batch} stale={isOld(slurm)} />
        ) : (
          <p class="muted">{isOld(slurm) ? "This is not known until Slurm answers." : "This node is in no queue."}</p>
        )}
      </Card>
      <AlarmsCard alarms={node.alarms} now={node.time} detailed />
    </div>
  );
}

function Gauges({ readings, units }: { readings: Reading[]; units: Node["units"] }) {
  return (
    <Card title="All gauges" flush>
      <Table
        label="Gauges"
        first={12}
        rows={readings}
        rowKey={({ gauge, item }) => `${gauge} ${item}`}
        columns={[
          { title: "Gauge", cell: ({ gauge }) => titleOf(gauge) },
          { title: "Name in alarms", optional: true, cell: ({ gauge }) => <span class="mono muted">{gauge}</span> },
          { title: "Item", cell: ({ item }) => <span class="overview-wrapped">{item}</span> },
          { title: "Value", end: true, cell: ({ gauge, value }) => inUnit(value, units[gauge] ?? "") },
        ]}
      />
    </Card>
  );
}
