import { SearchX, Server } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { withQuery } from "../lib/api";
import { count, sentence } from "../lib/format";
import { useLoad } from "../lib/load";
import { useQuery } from "../lib/router";
import { Button } from "../ui/controls";
import { Empty, Loaded, Notice } from "../ui/states";
import { Card } from "../ui/surfaces";
import { HeatMap, Swatch } from "./HeatMap";
import { allStates, type Brief, every, inUnit, type Overview, states, titleOf, useKept } from "./model";
import { NodeTable, tableGauges } from "./NodeTable";
import { type Scale, scaleOf } from "./paint";
import { Switch } from "./parts";

/** Is apart from the card, so that the page asks for everything at once. */
export function useNodes() {
  const [gauge, setGauge] = useQuery("gauge", "cpu_used");
  const [view, setView] = useQuery("view", "map");
  const [set, setSet] = useQuery("set");
  const gauges = view === "table" ? [gauge, ...tableGauges].join() : gauge;
  const load = useLoad<{ nodes: Brief[] }>(withQuery("/api/nodes", { gauges, set: set.trim() || undefined }), every);
  return { gauge, setGauge, view, setView, set, setSet, load: useKept(load, gauges) };
}

function SetFilter({ set, onSet }: { set: string; onSet(set: string): void }) {
  const [typed, setTyped] = useState(set);
  useEffect(() => setTyped(set), [set]);
  useEffect(() => {
    const timer = setTimeout(() => typed === set || onSet(typed), 400);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label="Node set"
      placeholder="Filter: n[1-8], @gpu, r1*"
      spellcheck={false}
      autocapitalize="off"
      value={typed}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

export function NodesCard({ overview, asked }: { overview: Overview; asked: ReturnType<typeof useNodes> }) {
  const { gauge, setGauge, view, setView, set, setSet, load } = asked;
  if (overview.nodes === 0) {
    return (
      <Card title="Nodes">
        <Empty icon={Server} title="This cluster has no nodes yet">
          <p>
            Add them to <code>cluster.yaml</code> and run <code>huddle-head apply</code>.
          </p>
        </Empty>
      </Card>
    );
  }
  const refused = load.error?.status === 400 ? load.error.message : undefined;
  const controls = (
    <>
      <SetFilter set={set} onSet={setSet} />
      <select aria-label="Gauge" value={gauge} onChange={(event) => setGauge(event.currentTarget.value)}>
        {[...new Set([...overview.gauges.map((total) => total.gauge), gauge])].map((name) => (
          <option key={name} value={name}>
            {titleOf(name)}
          </option>
        ))}
      </select>
      <Switch label="View" choices={{ map: "Map", table: "Table" }} chosen={view} onChoose={setView} />
    </>
  );
  return (
    <Card title="Nodes" actions={controls}>
      {refused ? (
        <Notice tone="warn">{sentence(refused)}</Notice>
      ) : (
        <Loaded load={load}>
          {({ answer, asked }) => <Shown all={answer.nodes} gauges={asked.split(",")} overview={overview} />}
        </Loaded>
      )}
    </Card>
  );
}

const has = (node: Brief, only: string) => only === "" || (only === "alarm" ? node.alarms !== undefined : node.state === only);

function Shown({ all, gauges, overview }: { all: Brief[]; gauges: string[]; overview: Overview }) {
  const [only, setOnly] = useQuery("only");
  const [gauge = ""] = gauges;
  const unit = overview.gauges.find((total) => total.gauge === gauge)?.unit ?? "";
  const nodes = useMemo(() => all.filter((node) => has(node, only)), [all, only]);
  const scale = useMemo(() => scaleOf(all, gauge, unit), [all, gauge, unit]);
  const isTable = gauges.length > 1;
  return (
    <>
      {nodes.length === 0 ? (
        <Empty icon={SearchX} title="No node matches">
          <Button href="/">Show all nodes</Button>
        </Empty>
      ) : isTable ? (
        <NodeTable nodes={nodes} totals={overview.gauges.filter((total) => gauges.includes(total.gauge))} />
      ) : (
        <HeatMap nodes={nodes} scale={scale} />
      )}
      <div class="overview-legend row">
        {[...allStates, "alarm" as const].map((kind) => {
          const found = all.filter((node) => has(node, kind)).length;
          return (
            (found > 0 || kind === only) && (
              <button key={kind} type="button" aria-pressed={kind === only} onClick={() => setOnly(kind === only ? "" : kind)}>
                {kind === "alarm" ? <Swatch state="up" alarms={[]} /> : <Swatch state={kind} />}
                {kind === "alarm" ? "Alarm" : states[kind].title} <b>{count(found)}</b>
              </button>
            )
          );
        })}
        {!isTable && overview.gauges.some((total) => total.gauge === gauge) && <Ramp scale={scale} />}
      </div>
    </>
  );
}

function Ramp({ scale }: { scale: Scale }) {
  return (
    <span class="overview-ramp">
      {inUnit(scale.low, scale.unit)} <i /> {inUnit(scale.high, scale.unit)}
    </span>
  );
}
