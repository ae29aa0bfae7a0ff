import { X } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { messageOf, send } from "../lib/api";
import { useStore } from "../lib/store";
import type { Workbench } from "../projects/workbench";
import { Button } from "../ui/controls";
import { toast } from "../ui/toast";
import { type Breakpoint, breakpointsOf, type Session, samePlace, show, toggleBreakpoint } from "./session";

/** Tells a running session of each change, and takes over the breakpoints of one that began elsewhere. */
export function useSharedBreakpoints(bench: Workbench, path: string, session: Session | undefined, refresh: () => void) {
  const store = breakpointsOf(bench);
  const { unsent, session: told } = useStore(store);
  const running = session?.state === "running" ? session : undefined;
  useEffect(() => {
    if (running && running.id !== told) {
      store.set({ places: (running.breakpoints ?? []).map(({ path, line }) => ({ path, line })), session: running.id });
    } else if (running && unsent) {
      const { places } = store.value;
      // One request at a time, so that the last change is the one that holds.
      const sent = () => store.set({ ...store.value, unsent: false });
      const deliver = async (breakpoints = places): Promise<void> => {
        await send("PUT", `${path}/breakpoints`, { breakpoints });
        if (store.value.places !== breakpoints) return deliver(store.value.places);
      };
      deliver()
        .catch((error) => toast(`The breakpoints were not changed: ${messageOf(error)}`, "bad"))
        .then(sent)
        .then(refresh);
    }
  }, [running?.id, told, unsent]);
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
