import { ChartSpline } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { withQuery } from "../lib/api";
import { useLoad } from "../lib/load";
import { useQuery } from "../lib/router";
import { Empty, Loaded } from "../ui/states";
import { Card } from "../ui/surfaces";
import { Chart, type Series } from "./Chart";
import { every, useKept } from "./model";
import { Switch } from "./parts";

/** One chart. */
export interface Panel {
  title: string;
  unit: string;
  /** Each gauge, and what its lines are called. */
  gauges: Record<string, string>;
  /** Picks one of the cluster's series, where a node has a line for each item. */
  item?: "mean" | "sum";
}

const ranges = { "1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month", "1y": "Year" };

export function useHistory(panels: Panel[], node?: string) {
  const [since, setSince] = useQuery("since", "1h");
  const gauges = panels.flatMap((panel) => Object.keys(panel.gauges)).join();
  const path = withQuery("/api/history", { node, gauges, since, points: 200 });
  return {
    panels,
    since,
    setSince,
    load: useKept(useLoad<{ series: Series[] }>(path, every * (since === "1h" ? 2 : 12)), since),
  };
}

function linesOf(panel: Panel, all: Series[]) {
  return Object.entries(panel.gauges).flatMap(([gauge, title]) => {
    const found = all.filter((series) => series.gauge === gauge && (!panel.item || series.item === panel.item));
    return found.map((series) => ({
      ...series,
      title: [!panel.item && series.item?.replace(/^\d+$/, "#$&"), title].filter(Boolean).join(" "),
    }));
  });
}

interface Props {
  asked: ReturnType<typeof useHistory>;
  /** Says that samples are coming in. Otherwise the last must not pass for the present. */
  sampled: boolean;
  most?: number;
}

export function HistoryCard({ asked, sampled, most }: Props) {
  const { panels, since, setSince, load } = asked;
  const series = load.data?.answer.series;
  const charts = useMemo(
    () => panels.map((panel) => ({ ...panel, lines: linesOf(panel, series ?? []) })).filter((chart) => chart.lines.length > 0),
    [panels, series],
  );
  return (
    <Card title="History" actions={<Switch label="Time range" choices={ranges} chosen={since} onChoose={setSince} />}>
      <Loaded load={load}>
        {(data) =>
          charts.length === 0 ? (
            <Empty icon={ChartSpline} title="Nothing was sampled in this time">
              Charts begin a few seconds after a node is ready. A longer range may have older samples.
            </Empty>
          ) : (
            <div class="overview-charts">
              {charts.slice(0, most).map(({ title, unit, lines }) => (
                <Chart key={title} title={title} unit={unit} lines={lines} live={sampled && data.asked === "1h"} />
              ))}
            </div>
          )
        }
      </Loaded>
    </Card>
  );
}
