import { X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { messageOf, send } from "../lib/api";
import { useStore } from "../lib/store";
import type { Workbench } from "../projects/workbench";
import { Button } from "../ui/controls";
import { toast } from "../ui/toast";
import { type Breakpoint, breakpointsOf, type Session, samePlace, show, toggleBreakpoint } from "./session";

/**
 * Tells a running session of each change, and takes over the breakpoints of one that began elsewhere.
 * What it returns waits until the session has heard of all.
 */
export function useSharedBreakpoints(bench: Workbench, path: string, session: Session | undefined, refresh: () => void) {
  const store = breakpointsOf(bench);
  const { unsent, session: told } = useStore(store);
  const running = session?.state === "running" ? session : undefined;
  const queue = useRef(Promise.resolve());
  const deliver = async () => {
    if (!store.value.unsent) return;
    store.set({ ...store.value, unsent: false });
    await send("PUT", `${path}/breakpoints`, { breakpoints: store.value.places }).then(refresh, (error) =>
      toast(`The breakpoints were not changed: ${messageOf(error)}`, "bad"),
    );
  };
  const flush = () => {
    queue.current = queue.current.then(deliver);
    return queue.current;
  };
  useEffect(() => {
    if (running && running.id !== told) {
      store.set({ places: (running.breakpoints ?? []).map(({ path, line }) => ({ path, line })), session: running.id });
    } else if (running) flush();
  }, [running?.id, told, unsent]);
  return flush;
}

export function Breakpoints({ bench, known }: { bench: Workbench; known: Breakpoint[] }) {
  const { places } = useStore(breakpointsOf(bench));
  if (places.length === 0)
    return <p class="muted">To set a breakpoint, click left of a line's number, or press F9 on the line.</p>;
  return (
    <ul class="debug-picks" aria-label="Breakpoints">
      {places.map((place) => {
        const name = `${place.path}:${place.line}`;
        const { at = place.line, error } = known.find((each) => samePlace(each, place)) ?? {};
        return (
          <li key={name}>
            <button type="button" onClick={() => show(bench, place)}>
              <span class={error ? "breakpoint unset" : "breakpoint"} />
              <span class="mono">{name}</span>
              <span class="muted">{error ? `not set: ${error}` : at !== place.line && `stops at line ${at}`}</span>
            </button>
            <Button
              kind="quiet"
              small
              icon={X}
              label={`Remove the breakpoint at ${name}`}
              onClick={() => toggleBreakpoint(bench, place)}
            />
          </li>
        );
      })}
    </ul>
  );
}
