import { Bug } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { send } from "../lib/api";
import { useAction } from "../lib/load";
import { useStore } from "../lib/store";
import type { Workbench } from "../projects/workbench";
import { Launcher, useLaunch } from "../run/Launcher";
import { Output } from "../run/Output";
import { Progress, Troubles } from "../run/Progress";
import { useRun } from "../run/run";
import { Breakpoints, useSharedBreakpoints } from "./Breakpoints";
import { Controls, Ranks } from "./Controls";
import { Groups, Stacks } from "./Stacks";
import {
  breakpointsOf,
  crashed,
  edited,
  type Frame,
  type Group,
  placeOf,
  rankSet,
  type Scope,
  type Session,
  samePlace,
  show,
  standing,
} from "./session";
import { Variables } from "./Variables";
import "../run/run.css";
import "./debug.css";

const moves = (group: Group) => group.state === "running" || group.state === "busy";

const pause = ({ state, groups = [] }: Session) => (state === "starting" || groups.some(moves) ? 120 : 700);

/** Has the editor mark where the ranks stand, and go to those that have just arrived: a crash before all else. */
function useEditor(bench: Workbench, session?: Session) {
  const before = useRef<Group[]>([]);
  const { groups = [], breakpoints = [] } = session?.state === "running" ? session : {};
  useEffect(() => {
    standing.set({ groups, breakpoints });
    const stood = (group: Group, rank: number) =>
      before.current.some((old) => old.ranks.includes(rank) && old.reason === group.reason && samePlace(old.frame, group.frame));
    const arrived = groups.filter((group) => placeOf(group.frame) && !group.ranks.every((rank) => stood(group, rank)));
    const place = placeOf((arrived.find(crashed) ?? arrived[0])?.frame);
    if (place) show(bench, place);
    before.current = groups;
  }, [JSON.stringify([groups, breakpoints])]);
  useEffect(() => () => standing.set({ groups: [], breakpoints: [] }), []);
}

export function DebugPanel({ bench }: { bench: Workbench }) {
  const path = `/api/my/debug/${encodeURIComponent(bench.project.name)}`;
  const followed = useRun<Session>(path, pause);
  const { run: session, refresh } = followed;
  const { groups = [], stacks = [], breakpoints = [], version } = session ?? {};
  const running = session?.state === "running";
  const [chosen, choose] = useState<number[]>();
  const [picked, pick] = useState<{ place: Scope; version?: number; ranks: number[] }>();
  const changed = useStore(edited);
  useEditor(bench, session);
  const breakpointsSent = useSharedBreakpoints(bench, path, session, refresh);
  useEffect(() => {
    choose(undefined);
    pick(undefined);
    edited.set(false);
  }, [session?.id]);

  const launch = useLaunch(bench, async (request) => {
    const store = breakpointsOf(bench);
    const { places } = store.value;
    await send<Session>("POST", path, { ...request, breakpoints: places })
      .then(({ id }) => store.set({ ...store.value, session: id, unsent: store.value.places !== places }))
      .finally(refresh);
  });
  const act = useAction((action: string) =>
    breakpointsSent()
      .then(() => send("POST", `${path}/control`, { action, ranks: chosen ? rankSet(chosen) : "all" }))
      .finally(refresh),
  );

  const chosenOf = (some: Group[]) => some.flatMap((group) => group.ranks).filter((rank) => chosen?.includes(rank) ?? true);
  const stopped = chosenOf(groups.filter((group) => group.state === "stopped"));
  const call = picked?.version === version ? picked : undefined;
  const visit = (frame?: Frame) => {
    const place = placeOf(frame);
    if (place) show(bench, place);
    return place;
  };
  return (
    <div class="run-panel debug-panel">
      <header class="row">
        <Launcher bench={bench} verb="Build and debug" icon={Bug} launch={launch} path={path} followed={followed} />
        {running && (
          <>
            <Controls stopped={stopped.length > 0} running={chosenOf(groups.filter(moves)).length > 0} onAct={act.run} />
            <Ranks
              groups={groups}
              chosen={chosen}
              onChoose={(ranks) => {
                choose(ranks);
                pick(undefined);
              }}
            />
          </>
        )}
        <Progress followed={followed} running="Debugging" />
      </header>
      <Troubles followed={followed} refusal={launch.error} />
      {running && changed && <p class="muted hint">The source has changed since it was built, so lines may not match.</p>}
      <div class={followed.error ? "debug-panes stale" : "debug-panes"}>
        <section>
          <div class="scrolls">
            {running && (
              <>
                <h3>Ranks</h3>
                <Groups
                  groups={groups}
                  onChoose={(group) => {
                    choose(groups.length > 1 ? group.ranks : undefined);
                    pick(undefined);
                    visit(group.frame);
                  }}
                />
                {stacks.length > 0 && <h3>Stacks</h3>}
                <Stacks
                  calls={stacks}
                  chosen={call && { ...call.place, ranks: call.ranks }}
                  onChoose={(frame) => {
                    const place = visit(frame);
                    pick(place && { place: { ...place, repeat: frame.repeat }, version, ranks: frame.ranks });
                  }}
                />
              </>
            )}
            <h3>Breakpoints</h3>
            <Breakpoints bench={bench} known={running ? breakpoints : []} />
          </div>
        </section>
        {running && (
          <section>
            <h3>Variables{call && ` at ${call.place.path}:${call.place.line}`}</h3>
            <Variables
              project={bench.project.name}
              path={path}
              ranks={rankSet(call?.ranks ?? stopped)}
              scope={call?.place}
              version={version}
            />
          </section>
        )}
        {session?.nodes && (
          <section>
            <h3>Output</h3>
            <Output followed={followed} />
          </section>
        )}
      </div>
    </div>
  );
}
