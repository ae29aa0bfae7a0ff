import { withQuery } from "../lib/api";
import { moment, sentence } from "../lib/format";
import { useLoad } from "../lib/load";
import { type PageProps, useQuery } from "../lib/router";
import { Loaded, Notice } from "../ui/states";
import { Badge, Card, type Tone } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { type Brief, kinds } from "./BenchmarksPage";

type Row = { text: string; change?: string }[];

interface Run {
  bench: string;
  nodes: { node: string; state: string; error?: string }[];
  findings?: string[];
  notes?: string[];
  tables: { title: string; columns: string[]; rows: Row[] }[];
}

const verdicts: Record<string, Tone> = { ok: "good", fast: "info", slow: "bad", suspect: "warn" };

const columnOf = (title: string, at: number): Column<Row> => ({
  title: title.charAt(0).toUpperCase() + title.slice(1),
  end: at > 0 && title !== "verdict" && title !== "value",
  cell(row) {
    const { text = "", change } = row[at] ?? {};
    if (title === "verdict") return text && <Badge tone={verdicts[text]}>{text}</Badge>;
    return (
      <>
        {text} {change && <span class="muted">{change}</span>}
      </>
    );
  },
});

export default function RunPage({ params: { id = "" } }: PageProps) {
  const [compare, setCompare] = useQuery("compare");
  const path = (end: string) =>
    withQuery(`/api/admin/benchmarks/${encodeURIComponent(id)}${end}`, { compare: compare || undefined });
  const load = useLoad<Run>(path(""));
  const runs = useLoad<Brief[]>("/api/admin/benchmarks").data ?? [];
  const own = runs.find((r) => String(r.id) === id);
  const earlier = runs.filter((r) => own && r.bench === own.bench && r.id < own.id && !r.error);
  return (
    <AdminPage>
      <div class="row">
        <h2>
          <a href="/admin/benchmarks">Runs</a> / {own ? `${kinds[own.bench]}, run` : "Run"} {id}
        </h2>
        <span class="muted grow admin-wrap admin-roomy">{own?.time && `${own.nodes}, ${moment(own.time)}`}</span>
        <select
          aria-label="Compare with"
          value={compare}
          disabled={earlier.length === 0 && !compare}
          onChange={(event) => setCompare(event.currentTarget.value)}
        >
          <option value="">{earlier.length > 0 ? "Compare with an earlier run" : "No earlier run to compare with"}</option>
          {earlier.map((r) => (
            <option key={r.id} value={r.id}>
              Run {r.id}: {r.nodes.slice(0, 30)}, {moment(r.time ?? "")}
            </option>
          ))}
        </select>
      </div>
      <Loaded load={load}>{(run) => <Results run={run} plot={path("/plot")} />}</Loaded>
    </AdminPage>
  );
}

function Results({ run: { bench, nodes, findings = [], notes = [], tables }, plot }: { run: Run; plot: string }) {
  const wrong = [...findings, ...nodes.filter((n) => n.state !== "ok").map((n) => `${n.node}: ${n.state}: ${n.error}`)];
  return (
    <>
      <Notice tone={wrong.length > 0 ? "warn" : "plain"}>
        <div class="admin-scroll">{wrong.join("\n") || "This run has no findings."}</div>
      </Notice>
      {notes.length > 0 && <Notice>{notes.map(sentence).join("\n")}</Notice>}
      {tables.slice(0, 1).map(card)}
      <Card title="Plot">
        <a href={plot} target="_blank" rel="noreferrer">
          <img class="admin-plot" src={plot} alt={`Plot of the ${kinds[bench]} benchmark; the tables have its figures`} />
        </a>
      </Card>
      {tables.slice(1).map(card)}
    </>
  );
}

const card = ({ title, columns, rows }: Run["tables"][number]) => (
  <Card key={title} title={title} flush>
    <Table label={title} columns={columns.map(columnOf)} rows={rows} rowKey={(row) => row[0]?.text ?? ""} first={25} />
  </Card>
);
