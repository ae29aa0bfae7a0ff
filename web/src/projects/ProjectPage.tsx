import { FolderTree, Hammer, Send } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { DebugPanel } from "../debug/DebugPanel";
import { debugExtension } from "../debug/margin";
import { Editor } from "../editor/Editor";
import { useShortcut } from "../editor/keys";
import { Session } from "../editor/session";
import { isWithin, join, shown } from "../files/paths";
import { Tree } from "../files/Tree";
import { Uploads } from "../files/Uploads";
import { get, withQuery } from "../lib/api";
import { useAction, useLoad } from "../lib/load";
import { go, type PageProps } from "../lib/router";
import { Store, useStore } from "../lib/store";
import { RunPanel } from "../run/RunPanel";
import { remembered } from "../run/remembered";
import { TerminalPanel } from "../terminal/TerminalPanel";
import { Button, Tabs } from "../ui/controls";
import { Loaded } from "../ui/states";
import { Badge, Page } from "../ui/surfaces";
import { BuildPanel } from "./BuildPanel";
import { Builder } from "./builder";
import { Splitter, useSplit } from "./Splitter";
import type { Project, Workbench } from "./workbench";
import "./projects.css";

const panels = ["Build", "Run", "Debug", "Terminal"] as const;
type Panel = (typeof panels)[number];

const under = { href: "/projects", title: "Projects" };
const addressOf = (name: string) => `/api/my/projects/${encodeURIComponent(name)}`;

class Bench implements Workbench {
  readonly latest: Store<Project>;
  readonly panel: Store<Panel>;
  readonly session: Session;
  readonly builder: Builder;

  constructor(project: Project) {
    this.latest = new Store(project);
    this.panel = remembered<Panel>("panel", project.name, "Build");
    this.session = new Session(project.path, (path) => debugExtension(this, path));
    this.builder = new Builder(addressOf(project.name), this.session);
  }

  get project() {
    return this.latest.value;
  }

  build = async () => {
    const built = await this.builder.run();
    if (built) this.latest.set(await get<Project>(addressOf(this.project.name)).catch(() => this.project));
    else this.panel.set("Build");
    return built;
  };

  open = (path: string, line?: number) => {
    const { folder, path: root } = this.project;
    this.session.open(isWithin(path, folder) ? join(root, path.slice(folder.length)) : path, line);
  };
}

export default function ProjectPage({ params: { name = "" } }: PageProps) {
  const load = useLoad<Project>(addressOf(name));
  if (load.data) return <Shown first={load.data} />;
  return (
    <Page title={shown(name)} under={under}>
      <Loaded load={load}>{() => null}</Loaded>
    </Page>
  );
}

function Shown({ first }: { first: Project }) {
  const [bench] = useState(() => new Bench(first));
  const { session, builder } = bench;
  const project = useStore(bench.latest);
  const panel = useStore(bench.panel);
  const building = useStore(builder.last)?.state === "running";
  useStore(session.changes);
  useLayoutEffect(() => {
    const usual = first.main || first.makefile;
    const end = session.begin(usual && join(first.path, usual));
    return () => {
      builder.cancel();
      end();
    };
  }, [first, session, builder]);
  const [browsing, setBrowsing] = useState(false);
  const width = useSplit("tree", 19, 12, 50);
  const height = useSplit("panel", 38, 8, 85);
  const build = () => {
    bench.panel.set("Build");
    if (!building) bench.build();
  };
  useShortcut("b", build);
  const submit = useAction(async () => {
    if (project.makefile ? await bench.build() : await session.saveAll()) go(withQuery("/jobs/new", { project: project.name }));
  });
  const edit = (path: string, line?: number) => {
    setBrowsing(false);
    session.open(path, line, true);
  };
  const actions = (
    <div class="row">
      <span class="when-narrow">
        <Button icon={FolderTree} onClick={() => setBrowsing(!browsing)}>
          Files
        </Button>
      </span>
      <Button kind="primary" icon={Hammer} busy={building} onClick={build}>
        Build
      </Button>
      <Button icon={Send} busy={submit.busy} onClick={submit.run}>
        Submit as a job
      </Button>
    </div>
  );
  const contents = {
    Build: <BuildPanel builder={builder} root={project.path} onOpen={edit} />,
    Run: <RunPanel bench={bench} />,
    Debug: <DebugPanel bench={bench} />,
    Terminal: <TerminalPanel bench={bench} />,
  };
  return (
    <Page
      fill
      title={shown(project.name)}
      under={under}
      status={project.language && <Badge>{project.language}</Badge>}
      actions={actions}
    >
      <div
        class={browsing ? "card workbench browsing" : "card workbench"}
        style={{ "--tree": `${width.size}%`, "--panel": `${height.size}%` }}
      >
        <div class="upper">
          <Tree
            root={project.path}
            current={session.current?.path}
            onOpen={edit}
            moved={session.moved}
            removed={session.removed}
          />
          <Splitter label="Width of the files" side="left" split={width} />
          <Editor session={session}>Choose one of the project's files.</Editor>
        </div>
        <Splitter label="Height of the panel" side="bottom" split={height} />
        <div class="lower">
          <Tabs label="Panels" names={panels} chosen={panel} onChoose={(name) => bench.panel.set(name)} />
          {panels.map((name) => (
            <div key={name} role="tabpanel" aria-label={name} hidden={name !== panel}>
              {contents[name]}
            </div>
          ))}
        </div>
      </div>
      <Uploads />
    </Page>
  );
}
