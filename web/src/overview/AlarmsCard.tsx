import { CircleCheck } from "lucide-preact";
import { withQuery } from "../lib/api";
import { Problem } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Alarm, between, nodePath } from "./model";

const linkTo = ({ count, nodes }: Alarm) =>
  count === 1 ? nodePath(nodes) : withQuery("/", nodes.length < 1000 ? { set: nodes } : { only: "alarm" });

interface Props {
  alarms: Alarm[];
  error?: string;
  now: string;
  /** Also shows each rule's condition. */
  detailed?: boolean;
}

export function AlarmsCard({ alarms, error, now, detailed }: Props) {
  return (
    <Card title="Alarms" actions={alarms.length > 0 && <span class="muted">{alarms.length} open</span>}>
      <Problem error={error} />
      {alarms.length === 0 && !error && (
        <p class="row overview-all-clear">
          <CircleCheck size={16} /> No alarm is open.
        </p>
      )}
      {alarms.length > 0 && (
        <ul class="overview-entries">
          {alarms.toReversed().map((alarm) => (
            <li key={alarm.id}>
              <div class="row overview-alarm">
                <Badge tone={alarm.state === "silenced" ? "plain" : "bad"}>{alarm.rule}</Badge>
                <a class="grow" href={linkTo(alarm)} title={`${alarm.when} on ${alarm.nodes}`}>
                  {alarm.nodes}
                </a>
                <small>{between(alarm.since, now)}</small>
              </div>
              {detailed && <small>When {alarm.when}.</small>}
              {alarm.state === "silenced" && <small>Silenced.</small>}
              {alarm.no_data && <small class="overview-wrapped">No data now from {alarm.no_data}.</small>}
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}
