import { CircleAlert, Eraser, Hammer, Square, TriangleAlert } from "lucide-preact";
import type { Remark } from "../editor/file";
import { commandKey } from "../editor/keys";
import { isWithin, shown } from "../files/paths";
import { useFollowing } from "../lib/follow";
import { duration, plural, sentence } from "../lib/format";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Empty, Notice } from "../ui/states";
import { Badge, type Tone } from "../ui/surfaces";
import { type Build, type Builder, problemsOf } from "./builder";

interface BuildPanelProps {
  builder: Builder;
  /** The project's folder. */
  root: string;
  onOpen(path: string, line: number): void;
}

const tones: Record<Build["state"], Tone> = { running: "info", built: "good", failed: "bad", cancelled: "plain" };

function verdictOf({ state, target }: Build) {
  return { running: "Building…", built: target ? "Cleaned" : "Build succeeded", failed: "Build failed", cancelled: "Cancelled" }[
    state
  ];
}

export function BuildPanel({ builder, root, onOpen }: BuildPanelProps) {
  const build = useStore(builder.last);
  const { box, follows } = useFollowing("Build output", build);
  follows.current ||= build?.lines.length === 0;
  const running = build?.state === "running";
  const problems = build ? problemsOf(build) : [];
  const errors = problems.filter((each) => each.severity === "error");
  const warnings = problems.filter((each) => each.severity === "warning");
  if (!build) {
    return (
      <Empty icon={Hammer} title="The compiler's messages show here">
        Build, or {commandKey}B, saves your files and runs make.
      </Empty>
    );
  }
  const tally = [errors.length && plural(errors.length, "error"), warnings.length && plural(warnings.length, "warning")];
  const time = build.seconds && (build.seconds < 60 ? `${build.seconds.toFixed(1)} s` : duration(build.seconds));
  const item = ({ path, line, severity, message }: Remark) => (
    <li>
      <button type="button" class={severity === "error" ? "bad" : "warn"} disabled={!path} onClick={() => onOpen(path, line)}>
        {severity === "error" ? <CircleAlert size={15} /> : <TriangleAlert size={15} />}
        <span>
          {path && (
            <strong>
              {shown(isWithin(path, root) ? path.slice(root.length + 1) : `~/${path}`)}
              {line > 0 && `:${line}`}{" "}
            </strong>
          )}
          {message}
        </span>
      </button>
    </li>
  );
  return (
    <div class="build-panel">
      <header class="row">
        <span class="row grow" role="status">
          <Badge tone={tones[build.state]}>{verdictOf(build)}</Badge>
          <span class="muted">{[...tally, time].filter(Boolean).join(" · ")}</span>
        </span>
        {running ? (
          <Button small icon={Square} onClick={builder.cancel}>
            Cancel
          </Button>
        ) : (
          <Button small kind="quiet" icon={Eraser} onClick={() => builder.run("clean")}>
            Clean
          </Button>
        )}
      </header>
      {build.advice && <Notice tone="bad">{sentence(build.advice)}</Notice>}
      <div class="findings">
        {errors.length + warnings.length > 0 && <ul aria-label="Problems">{[...errors, ...warnings].map(item)}</ul>}
        <div {...box}>
          <pre>{build.lines.map((line) => line.output).join("\n")}</pre>
        </div>
      </div>
    </div>
  );
}
