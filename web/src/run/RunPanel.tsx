import { Play } from "lucide-preact";
import { send } from "../lib/api";
import type { Workbench } from "../projects/workbench";
import { Loading } from "../ui/states";
import { Launcher, useLaunch } from "./Launcher";
import { Output } from "./Output";
import { Progress, Troubles } from "./Progress";
import { type Run, useRun } from "./run";
import "./run.css";

const pause = (run: Run) => (run.state === "waiting" ? 500 : 250);

export function RunPanel({ bench }: { bench: Workbench }) {
  const path = `/api/my/runs/${encodeURIComponent(bench.project.name)}`;
  const followed = useRun(path, pause);
  const { run, refresh } = followed;
  const launch = useLaunch(bench, (request) => send("POST", path, request).finally(refresh));
  return (
    <div class="run-panel">
      <header class="row">
        <Launcher bench={bench} verb="Build and run" icon={Play} launch={launch} path={path} followed={followed} />
        <Progress followed={followed} />
      </header>
      <Troubles followed={followed} refusal={launch.error} />
      {!run && !followed.error && <Loading />}
      {run?.state === "none" ? (
        <p class="muted hint">Try the program on a few ranks. What they print appears here.</p>
      ) : (
        <Output followed={followed} />
      )}
    </div>
  );
}
