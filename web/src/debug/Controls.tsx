import { ArrowDownToDot, ArrowUpFromDot, Pause, Play, RedoDot } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { toneOf } from "./Stacks";
import type { Group } from "./session";

const actions = [
  { action: "continue", name: "Continue", icon: Play, key: "F8", about: "Run to the next breakpoint" },
  { action: "pause", name: "Pause", icon: Pause, key: "Shift+F8", about: "Stop ranks that are running" },
  { action: "next", name: "Next", icon: RedoDot, key: "F10", about: "Run this line" },
  { action: "step", name: "Step", icon: ArrowDownToDot, key: "F11", about: "Go into the call on this line" },
  { action: "finish", name: "Finish", icon: ArrowUpFromDot, key: "Shift+F11", about: "Run until this function returns" },
];

/** The buttons keep the focus while they cannot act, so that Enter can be pressed line after line. */
export function Controls({ stopped, running, onAct }: { stopped: boolean; running: boolean; onAct(action: string): void }) {
  const can = (action: string) => (action === "pause" ? running : stopped);
  useEffect(() => {
    const press = (event: KeyboardEvent) => {
      const found = actions.find(({ key }) => key === `${event.shiftKey ? "Shift+" : ""}${event.key}`);
      if (!found || event.defaultPrevented || event.ctrlKey || event.altKey || event.metaKey) return;
      event.preventDefault();
      if (can(found.action)) onAct(found.action);
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
  return (
    <div class="row controls">
      {actions.map(({ action, name, icon: Icon, key, about }) => (
        <button
          key={action}
          type="button"
          class="button small"
          title={`${about} (${key})`}
          aria-label={name}
          aria-keyshortcuts={key}
          aria-disabled={!can(action)}
          onClick={() => can(action) && onAct(action)}
        >
          <Icon size={15} />
          <span>{name}</span>
        </button>
      ))}
    </div>
  );
}

interface RanksProps {
  groups: Group[];
  /** Undefined means all. */
  chosen?: number[];
  onChoose(ranks?: number[]): void;
}

/** Chooses the ranks that the controls act on and whose variables are shown. */
export function Ranks({ groups, chosen, onChoose }: RanksProps) {
  const all = groups.flatMap((group) => group.ranks).sort((a, b) => a - b);
  const toggle = (rank: number) => {
    const next = chosen?.includes(rank) ? chosen.filter((each) => each !== rank) : [...(chosen ?? []), rank];
    onChoose(next.length > 0 ? next : undefined);
  };
  return (
    <fieldset class="row rank-chips" aria-label="Chosen ranks">
      <button type="button" class="plain" aria-pressed={!chosen} onClick={() => onChoose()}>
        All ranks
      </button>
      {all.map((rank) => (
        <button
          key={rank}
          type="button"
          class={toneOf(groups.find((group) => group.ranks.includes(rank)))}
          aria-label={`Rank ${rank}`}
          aria-pressed={chosen?.includes(rank) ?? false}
          onClick={() => toggle(rank)}
        >
          {rank}
        </button>
      ))}
    </fieldset>
  );
}
