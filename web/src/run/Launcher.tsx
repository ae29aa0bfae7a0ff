import { type LucideIcon, SlidersHorizontal, Square } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { send } from "../lib/api";
import { type Action, useAction } from "../lib/load";
import { useStore } from "../lib/store";
import { joinWords, splitWords } from "../lib/words";
import type { Workbench } from "../projects/workbench";
import { Button, Field } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { remembered } from "./remembered";
import { type Followed, isLive, type Run } from "./run";

/** What the user has typed. Until they type arguments, the Makefile's hold. */
interface Choices {
  ranks: string;
  args?: string;
  minutes?: string;
  queue?: string;
  account?: string;
}

const choicesOf = (bench: Workbench) => remembered<Choices>("run", bench.project.name, { ranks: "2" });

/** Builds, and then has start send the request. */
export function useLaunch(bench: Workbench, start: (request: object) => Promise<unknown>) {
  return useAction(async () => {
    const { ranks, args, minutes, queue, account } = choicesOf(bench).value;
    const words = args === undefined ? undefined : splitWords(args);
    if (await bench.build()) await start({ ranks: Number(ranks), args: words, minutes: Number(minutes ?? 0), queue, account });
  }, "inline");
}

interface SettingsProps {
  bench: Workbench;
  verb: string;
  icon: LucideIcon;
  launch: Action<[]>;
}

/** Starts a run, or stops the one at a path. The keyboard's focus passes from one button to the other. */
export function Launcher({ path, followed, ...settings }: SettingsProps & { path: string; followed: Followed<Run> }) {
  const stop = useAction(() => send("DELETE", path).finally(followed.refresh));
  const live = isLive(followed.run);
  const element = useRef<HTMLDivElement>(null);
  const used = useRef(false);
  const busy = stop.busy || settings.launch.busy;
  used.current ||= busy;
  useEffect(() => {
    if (used.current && document.activeElement === document.body) element.current?.querySelector("button")?.focus();
  }, [live, busy]);
  return (
    <div ref={element} class="run-switch">
      {live ? (
        <Button small icon={Square} busy={stop.busy} onClick={stop.run}>
          Stop
        </Button>
      ) : (
        <Settings {...settings} />
      )}
    </div>
  );
}

function Settings({ bench, verb, icon, launch }: SettingsProps) {
  const store = choicesOf(bench);
  const choices = useStore(store);
  const choose = (more: Partial<Choices>) => store.set({ ...store.value, ...more });
  const [asking, setAsking] = useState(false);
  const usual = joinWords(bench.project.args);
  return (
    <>
      <form
        class="row run-launcher"
        onSubmit={(event) => {
          event.preventDefault();
          launch.run();
        }}
      >
        <Button type="submit" kind="primary" small icon={icon} busy={launch.busy}>
          {verb}
        </Button>
        <label>
          Ranks
          <input
            type="number"
            min={1}
            max={64}
            required
            value={choices.ranks}
            onInput={(event) => choose({ ranks: event.currentTarget.value })}
          />
        </label>
        <label class="arguments">
          Arguments
          <input
            class="mono"
            spellcheck={false}
            autocapitalize="off"
            value={choices.args ?? usual}
            onInput={({ currentTarget: { value } }) => choose({ args: value === usual ? undefined : value })}
          />
        </label>
        <Button kind="quiet" small icon={SlidersHorizontal} label="Time limit and queue" onClick={() => setAsking(true)} />
      </form>
      {asking && (
        <FormDialog
          title="Time limit and queue"
          verb="Keep"
          onClose={() => setAsking(false)}
          onSubmit={async (values) => choose(values)}
        >
          <Field label="Minutes" hint="If empty, a test run gets 10 and debugging 30. A queue may allow less.">
            <input name="minutes" type="number" min={1} max={240} defaultValue={choices.minutes} />
          </Field>
          <Field label="Queue" hint="If empty, Slurm's default queue.">
            <input name="queue" defaultValue={choices.queue} />
          </Field>
          <Field label="Account" hint="Only if your site asks Slurm's users for one.">
            <input name="account" defaultValue={choices.account} />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
