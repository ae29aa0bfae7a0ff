import { Plus, SquareTerminal, X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { get, messageOf, send } from "../lib/api";
import { useAction } from "../lib/load";
import { Button, Tabs } from "../ui/controls";
import { confirm } from "../ui/dialog";
import { Empty, Loading, Notice, Problem } from "../ui/states";
import type { Contact, Screen } from "./screen";
import "./terminal.css";

const path = "/api/my/terminals";

interface Shell {
  id: string;
  project?: string;
  ended?: string;
}

function Shown({ id, grabs, onAnew }: { id: string; grabs: boolean; onAnew(): void }) {
  const element = useRef<HTMLDivElement>(null);
  const screen = useRef<Screen | undefined>(undefined);
  const [contact, setContact] = useState<Contact>({ state: "connecting" });
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    let shown = true;
    // A browser does not say why a socket was refused.
    const tell = async (news: Contact) => {
      setContact(news);
      const all = news.state === "lost" && (await get<Shell[]>(path).catch(() => undefined));
      if (!all || all.some((shell) => shell.id === id) || !screen.current) return;
      screen.current.giveUp();
      setContact({ state: "ended", how: "is gone: it was closed, or the console was restarted" });
    };
    import("./screen").then(
      ({ Screen }) => {
        if (shown && element.current) screen.current = new Screen(element.current, id, tell);
        if (grabs) screen.current?.focus();
      },
      (error) => setFailure(messageOf(error)),
    );
    return () => {
      shown = false;
      screen.current?.close();
    };
  }, [id]);
  const offer = (verb: string, act: () => void) => (
    <Button small onClick={act}>
      {verb}
    </Button>
  );
  const takeBack = () => {
    screen.current?.connect();
    screen.current?.focus();
  };
  return (
    <>
      <Problem error={failure} />
      {contact.state === "lost" && (
        <Notice tone="warn">The connection is lost, and what you type is dropped. Trying again…</Notice>
      )}
      {contact.state === "taken" && (
        <Notice action={offer("Use it here", takeBack)}>Another page shows this terminal now.</Notice>
      )}
      {contact.state === "ended" && <Notice action={offer("Start a new shell", onAnew)}>The shell {contact.how}.</Notice>}
      <div class={contact.state === "open" ? "screen" : "screen stale"}>
        <div ref={element} />
      </div>
    </>
  );
}

/** Shows a project's terminals, or else all. It opens one if there is none. */
export function Terminals({ project }: { project?: string }) {
  const memory = `terminal ${project ?? ""}`;
  const [shells, setShells] = useState<Shell[]>();
  const [chosen, setChosen] = useState({ id: sessionStorage.getItem(memory), grabs: !project });
  const choose = (id: string, grabs: boolean) => {
    sessionStorage.setItem(memory, id);
    setChosen({ id, grabs });
  };
  const list = async () => (await get<Shell[]>(path)).filter((shell) => !project || shell.project === project);
  const change = useAction(async ({ close, open }: { close?: string; open?: "one more" | "if none" }) => {
    let all = await list();
    const doomed = all.find((shell) => shell.id === close);
    if (doomed && !doomed.ended && !(await confirm("Close this terminal?", "Its shell ends, with all that runs in it.", "Close")))
      return;
    if (doomed) await send("DELETE", `${path}/${close}`);
    all = all.filter((shell) => shell.id !== close);
    try {
      if (open === "one more" || (open && all.length === 0)) {
        const made = await send<Shell>("POST", path, { project });
        all.push(made);
        // A tab that was reached by the arrow keys keeps the focus.
        choose(made.id, open === "one more" || !document.activeElement?.matches('[role="tab"]:focus-visible'));
      }
    } finally {
      setShells(all);
    }
  }, "inline");
  useEffect(() => void change.run({ open: "if none" }), []);

  const shell =
    shells?.find((each) => each.id === chosen.id) ?? shells?.findLast((each) => each.project === project) ?? shells?.[0];
  const names = shells?.map((each, i) => `${i + 1}: ${each.project ?? "home"}`) ?? [];
  const open = () => change.run({ open: "one more" });
  return (
    <div class="terminals">
      {shells && shell && (
        <header class="row">
          <Tabs
            label="Terminals"
            names={names}
            chosen={names[shells.indexOf(shell)] ?? ""}
            onChoose={(name) => choose(shells[names.indexOf(name)]?.id ?? "", false)}
          />
          <span class="muted way-out">
            <kbd>Shift+Tab</kbd> leaves the terminal
          </span>
          <Button kind="quiet" small icon={Plus} label="New terminal" busy={change.busy} onClick={open} />
          <Button kind="quiet" small icon={X} label="Close this terminal" onClick={() => change.run({ close: shell.id })} />
        </header>
      )}
      <Problem error={change.error} />
      {shell ? (
        <Shown
          key={shell.id}
          id={shell.id}
          grabs={chosen.grabs}
          onAnew={() => change.run({ close: shell.id, open: "one more" })}
        />
      ) : shells || change.error ? (
        <Empty icon={SquareTerminal} title="No terminal is open">
          <Button icon={Plus} busy={change.busy} onClick={open}>
            New terminal
          </Button>
        </Empty>
      ) : (
        <Loading />
      )}
    </div>
  );
}
