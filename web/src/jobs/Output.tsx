import { ChevronsDown, ChevronsUp, Download } from "lucide-preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { withQuery } from "../lib/api";
import { useFollowing } from "../lib/follow";
import { bytes } from "../lib/format";
import { useLoad } from "../lib/load";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Loading, Problem } from "../ui/states";
import { Card } from "../ui/surfaces";
import { Log, plain } from "./log";

interface Props {
  id: string;
  /** Is left out where the desk knows better. */
  path?: string;
  errors?: string;
  live: boolean;
}

export function Output({ id, path, errors, live }: Props) {
  const [showsErrors, setShowsErrors] = useState(false);
  const file = showsErrors ? errors : path;
  const log = useMemo(() => new Log(`/api/my/jobs/${encodeURIComponent(id)}/output`, file), [id, file]);
  const { pieces, last, error } = useStore(log);
  const [from, to, size] = [pieces[0]?.from ?? 0, pieces.at(-1)?.to ?? 0, last?.size ?? 0];
  const behind = size - to > 3; // fewer bytes are half a character
  const { box, follows } = useFollowing("Job output", pieces, behind);
  /** The piece that stays in its place while others come and go. */
  const anchor = useRef<{ from: number; top: number }>(undefined);
  const topOf = (from: number) => box.ref.current?.querySelector(`[data-from="${from}"]`)?.getBoundingClientRect().top;
  const inHome = useLoad(last && !last.missing ? withQuery("/api/my/entry", { path: last.path }) : undefined).data !== undefined;

  useEffect(() => {
    follows.current = true;
  }, [log]);
  useEffect(() => {
    // A network file system shows the last lines some time after the job's end.
    let rounds = live ? Infinity : 5;
    let timer = 0;
    const poll = async () => {
      if (!document.hidden || !log.value.last) await log.later(follows.current ? "follow" : "keep");
      if (--rounds > 0) timer = setTimeout(poll, live ? 1000 : 3000);
    };
    const seen = () => document.hidden || log.later(follows.current ? "follow" : "keep");
    poll();
    document.addEventListener("visibilitychange", seen);
    return () => {
      rounds = 0;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", seen);
    };
  }, [log, live]);
  useLayoutEffect(() => {
    const top = anchor.current && topOf(anchor.current.from);
    if (anchor.current && top !== undefined) box.ref.current?.scrollBy(0, top - anchor.current.top);
    anchor.current = undefined;
  }, [pieces]);

  const page = (kept: number | undefined, move: () => unknown) => {
    follows.current = false;
    anchor.current = { from: kept ?? 0, top: topOf(kept ?? 0) ?? 0 };
    move();
  };
  const toStart = () => {
    follows.current = false;
    log.start().then(() => box.ref.current?.scrollTo(0, 0));
  };
  const toEnd = () => {
    follows.current = true;
    log.end();
  };
  const actions = (
    <>
      {size > 0 && <span class="muted">{bytes(size)}</span>}
      {errors && (
        <select aria-label="File" onChange={(event) => setShowsErrors(event.currentTarget.value === "Errors")}>
          <option>Output</option>
          <option>Errors</option>
        </select>
      )}
      <Button small kind="quiet" icon={ChevronsUp} label="Go to the start" onClick={toStart} />
      <Button small kind="quiet" icon={ChevronsDown} label="Go to the end" onClick={toEnd} />
      {inHome && (
        <Button
          small
          kind="quiet"
          icon={Download}
          label="Download the output"
          href={withQuery("/api/my/file", { path: last?.path })}
        />
      )}
    </>
  );
  return (
    <Card title="Output" actions={actions}>
      <Problem error={error} />
      {!last && !error && <Loading />}
      {last?.missing && (
        <p class="muted">
          There is no file <code>{last.path}</code>
          {live ? " yet." : ". It was removed, or the job wrote somewhere else."}
        </p>
      )}
      {last && !last.missing && size === 0 && <p class="muted">{live ? "Nothing is printed yet." : "Nothing was printed."}</p>}
      <div {...box} class="jobs-log" hidden={size === 0}>
        {from > 0 && (
          <Button small onClick={() => page(from, log.earlier)}>
            Show earlier ({bytes(from)} more)
          </Button>
        )}
        <pre>
          {pieces.map((piece) => (
            <Text key={piece.from} from={piece.from} text={piece.text} />
          ))}
        </pre>
        {behind && (
          <Button small onClick={() => page(pieces.at(-1)?.from, () => log.later("page"))}>
            Show later ({bytes(size - to)} more)
          </Button>
        )}
      </div>
    </Card>
  );
}

function Text({ from, text }: { from: number; text: string }) {
  return <span data-from={from}>{useMemo(() => plain(text), [text])}</span>;
}
