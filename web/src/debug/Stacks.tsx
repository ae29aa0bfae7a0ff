import { Badge, type Tone } from "../ui/surfaces";
import { type Call, crashed, type Frame, type Group, nameRanks, placeOf, type Scope, samePlace } from "./session";

const signals: Record<string, string> = {
  SIGSEGV: "used memory that is not its own",
  SIGBUS: "used memory that is not its own",
  SIGFPE: "made an arithmetic error",
  SIGABRT: "aborted",
  SIGILL: "met an illegal instruction",
};

const reasons: Record<string, string> = { started: "at the start", breakpoint: "at a breakpoint", interrupted: "paused" };

function doing(group: Group): string {
  const { state, reason = "", signal, code } = group;
  if (state === "exited") return reason === "killed" ? `killed${signal ? ` by ${signal}` : ""}` : `exited with ${code ?? 0}`;
  if (state !== "stopped") return state;
  if (reason === "signal") return `${signals[signal ?? ""] ?? "got a signal"} (${signal})`;
  return reason === "failing" ? "gave up" : (reasons[reason] ?? "stopped");
}

export function toneOf(group?: Group): Tone {
  if (!group) return "plain";
  if (crashed(group) || group.code || group.reason === "killed" || group.state === "lost") return "bad";
  return group.state === "stopped" ? "warn" : group.state === "exited" ? "plain" : "info";
}

const where = ({ path, file, line }: Frame) => [path ?? file, line].filter(Boolean).join(":");

/** Lists the ranks that are doing the same. */
export function Groups({ groups, onChoose }: { groups: Group[]; onChoose(group: Group): void }) {
  return (
    <ul class="debug-picks" aria-label="Where the ranks are">
      {groups.map((group) => (
        <li key={group.ranks[0]}>
          <button type="button" onClick={() => onChoose(group)}>
            <Badge tone={toneOf(group)}>{nameRanks(group.ranks)}</Badge>
            <span>
              {doing(group)}
              {group.inside && ` in ${group.inside}`}
            </span>
            {group.frame && <span class="muted mono">{where(group.frame)}</span>}
          </button>
        </li>
      ))}
    </ul>
  );
}

interface StacksProps {
  calls: Call[];
  chosen?: Scope & Pick<Call, "ranks">;
  onChoose(call: Call): void;
}

/** Draws the merged tree, outermost call first. It is indented only where ranks part, so recursion stays readable. */
export function Stacks({ calls, chosen, onChoose }: StacksProps) {
  const rows = (call: Call, indent: number, parted: boolean, key: string): preact.JSX.Element[] => [
    <li key={key} style={{ "--indent": indent }}>
      <button
        type="button"
        disabled={!placeOf(call)}
        aria-current={chosen && samePlace(call, chosen) && call.repeat === chosen.repeat && call.ranks[0] === chosen.ranks[0]}
        onClick={() => onChoose(call)}
      >
        <span class="mono">{call.function ?? "(no name)"}</span>
        <span class="muted mono">{where(call)}</span>
        {parted && <Badge>{nameRanks(call.ranks)}</Badge>}
      </button>
    </li>,
    ...call.calls.flatMap((next, i) => {
      const parts = next.ranks.length < call.ranks.length;
      return rows(next, indent + Number(parts || parted), parts, `${key}.${i}`);
    }),
  ];
  return (
    <ul class="debug-picks stacks" aria-label="Stacks">
      {calls.flatMap((call, i) => rows(call, 0, true, String(i)))}
    </ul>
  );
}
