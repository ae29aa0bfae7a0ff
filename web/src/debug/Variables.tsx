import { Eye, X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { get, messageOf, send, withQuery } from "../lib/api";
import { useAction } from "../lib/load";
import { useStore } from "../lib/store";
import { remembered } from "../run/remembered";
import { Button } from "../ui/controls";
import { Problem } from "../ui/states";
import { Badge } from "../ui/surfaces";
import { nameRanks, type Scope } from "./session";

interface Answer {
  ranks: number[];
  state: string;
  name?: string;
  value?: string;
  error?: string;
}

type Named = [name: string, answers: Answer[]];

function byName(answers: Answer[]): Named[] {
  const names = new Set(answers.map((answer) => answer.name ?? ""));
  return [...names].map((name) => [name, answers.filter((answer) => (answer.name ?? "") === name)]);
}

function Row({ named: [name, answers], onRemove }: { named: Named; onRemove?(): void }) {
  return (
    <tr>
      <th scope="row">{name}</th>
      <td>
        {answers.map(({ ranks, value, error, state }) => (
          <span key={ranks[0]} class="value">
            <Badge>{nameRanks(ranks)}</Badge>
            {value === undefined ? <span class="muted">{error ?? state}</span> : <span>{value}</span>}
          </span>
        ))}
      </td>
      <td>{onRemove && <Button kind="quiet" small icon={X} label={`Stop watching ${name}`} onClick={onRemove} />}</td>
    </tr>
  );
}

interface VariablesProps {
  project: string;
  path: string;
  /** Those of the chosen ranks that are stopped. */
  ranks: string;
  scope?: Scope;
  version?: number;
}

/** Shows each variable and watched expression once for each value. */
export function Variables({ project, path, ranks, scope, version }: VariablesProps) {
  const store = remembered("watches", project, { watches: [] as string[] });
  const { watches } = useStore(store);
  const [typed, setTyped] = useState("");
  const [once, setOnce] = useState<{ moment: string; named: Named }>();
  const [got, setGot] = useState<{ moment?: string; locals: Named[]; watched: Named[]; error?: string }>({
    locals: [],
    watched: [],
  });
  const moment = JSON.stringify([version, ranks, scope]);
  const evaluate = async (expression: string, signal?: AbortSignal): Promise<Named> => [
    expression,
    await send<Answer[]>("POST", `${path}/evaluate`, { expression, ranks, ...scope }, signal),
  ];
  // An expression may assign, so the variables are read anew after it.
  useEffect(() => {
    if (!ranks) return;
    const left = new AbortController();
    const load = async () => {
      const locals = byName(await get<Answer[]>(withQuery(`${path}/variables`, { ranks, ...scope }), left.signal));
      const watched = [];
      for (const expression of watches) watched.push(await evaluate(expression, left.signal));
      setGot({ moment, locals, watched });
    };
    load().catch((error) => left.signal.aborted || setGot({ moment, locals: [], watched: [], error: messageOf(error) }));
    return () => left.abort();
  }, [moment, watches, once]);
  const ask = useAction(async () => setOnce({ moment, named: await evaluate(typed.trim()) }));
  const watch = () => {
    store.set({ watches: [...new Set([...watches, typed.trim()])] });
    setTyped("");
    setOnce(undefined);
  };
  const unwatch = (gone: string) => store.set({ watches: watches.filter((each) => each !== gone) });
  return (
    <>
      <form
        class="row asking"
        onSubmit={(event) => {
          event.preventDefault();
          ask.run();
        }}
      >
        <input
          class="mono grow"
          aria-label="Expression"
          placeholder="Expression"
          spellcheck={false}
          autocapitalize="off"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <Button small type="submit" busy={ask.busy} disabled={!ranks || !typed.trim()}>
          Evaluate
        </Button>
        <Button small icon={Eye} label="Watch at every stop" disabled={!typed.trim()} onClick={watch} />
      </form>
      <div class="scrolls">
        {ranks ? <Problem error={got.error} /> : <p class="muted">Pause the chosen ranks to see their variables.</p>}
        <table
          class={got.moment === moment ? "debug-values mono" : "debug-values mono stale"}
          aria-label="Variables"
          hidden={!ranks}
        >
          <tbody>
            {once?.moment === moment && <Row named={once.named} />}
            {watches.map((watched) => (
              <Row
                key={`watched ${watched}`}
                named={got.watched.find(([name]) => name === watched) ?? [watched, []]}
                onRemove={() => unwatch(watched)}
              />
            ))}
            {got.locals.map((named) => (
              <Row key={named[0]} named={named} />
            ))}
          </tbody>
        </table>
        {ranks && got.moment === moment && !got.error && got.locals.length === 0 && <p class="muted">No variables here.</p>}
      </div>
    </>
  );
}
