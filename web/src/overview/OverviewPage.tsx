import { count, plural } from "../lib/format";
import { useLoad } from "../lib/load";
import { Loaded, Notice } from "../ui/states";
import { Card, Page } from "../ui/surfaces";
import { AlarmsCard } from "./AlarmsCard";
import { HistoryCard, type Panel, useHistory } from "./HistoryCard";
import { allStates, every, inUnit, type Overview, states, titleOf } from "./model";
import { NodesCard, useNodes } from "./NodesCard";
import { Figure, Meter } from "./parts";
import { CoreMeter, isOld, JobTable, QueuesCard, SlurmNotice } from "./slurm";
import "./overview.css";

const panels: Panel[] = [
  { title: "CPU", unit: "%", item: "mean", gauges: { cpu_used: "used" } },
  { title: "Memory", unit: "%", item: "mean", gauges: { memory_used: "used" } },
  { title: "Network", unit: "B/s", item: "sum", gauges: { net_received: "in", net_sent: "out" } },
  { title: "GPU", unit: "%", item: "mean", gauges: { gpu_used: "used" } },
  { title: "Load", unit: "", item: "sum", gauges: { load: "of all nodes" } },
];

export default function OverviewPage() {
  const load = useLoad<Overview>("/api/overview", every);
  const nodes = useNodes();
  const history = useHistory(panels);
  return (
    <Page title="Overview">
      <Loaded load={load}>
        {(overview) => (
          <>
            <SlurmNotice word={overview.slurm} now={overview.time} />
            {!overview.monitored && (
              <Notice>
                The monitor is off, so nodes are not sampled. Take it out of <code>head.off</code> in <code>cluster.yaml</code>.
              </Notice>
            )}
            <Figures overview={overview} />
            <div class="overview-glance">
              <NodesCard overview={overview} asked={nodes} />
              <div class="stack">
                <AlarmsCard alarms={overview.alarms} error={overview.alarms_error} now={overview.time} />
                <QueuesCard batch={overview.slurm} />
              </div>
            </div>
            <HistoryCard asked={history} sampled={overview.gauges.length > 0} most={4} />
            {overview.slurm.jobs.length > 0 && (
              <Card title="Jobs" flush actions={<span class="muted">the largest that run, and the longest waiting</span>}>
                <JobTable word={overview.slurm} jobs={overview.slurm.jobs} now={overview.time} />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Figures({ overview }: { overview: Overview }) {
  const { nodes, slurm } = overview;
  const amount = (state: keyof typeof states) => overview.states[state] ?? 0;
  const unwell = allStates.filter((state) => state !== "up" && amount(state) > 0);
  const notes = unwell.map(
    (state) => `${count(amount(state))} ${states[state].title.replace(/^./, (first) => first.toLowerCase())}`,
  );
  const mean = (gauge: string) => {
    const total = overview.gauges.find((each) => each.gauge === gauge);
    return (
      <Figure
        title={titleOf(gauge)}
        value={total && inUnit(total.mean, "%")}
        note={total ? `mean of ${plural(total.nodes, "node")}` : "no samples"}
      >
        <Meter whole={100} parts={[[total?.mean ?? 0]]} />
      </Figure>
    );
  };
  return (
    <div class="overview-figures">
      <Figure
        title="Nodes up"
        value={count(amount("up"))}
        beside={`of ${count(nodes)}`}
        note={notes.join(", ") || (nodes ? "all are up" : "none yet")}
      >
        <Meter whole={nodes} parts={allStates.map((state) => [amount(state), state === "up" ? undefined : states[state].tone])} />
      </Figure>
      {mean("cpu_used")}
      {mean("memory_used")}
      {slurm.time && (
        <>
          <Figure
            title="Cores in use"
            value={count(slurm.used_cpus)}
            beside={`of ${count(slurm.cpus)}`}
            note={`${count(slurm.cpus - slurm.used_cpus - slurm.closed_cpus)} free`}
            stale={isOld(slurm)}
          >
            <CoreMeter use={slurm} />
          </Figure>
          <Figure
            title="Jobs"
            value={count(slurm.running)}
            beside="running"
            note={`${count(slurm.waiting)} waiting`}
            stale={isOld(slurm)}
          >
            <Meter whole={slurm.running + slurm.waiting} parts={[[slurm.running]]} />
          </Figure>
        </>
      )}
    </div>
  );
}
