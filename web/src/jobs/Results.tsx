import { Download, FolderOpen } from "lucide-preact";
import { withQuery } from "../lib/api";
import { bytes, moment } from "../lib/format";
import { useLoad } from "../lib/load";
import { Button } from "../ui/controls";
import { Loaded } from "../ui/states";
import { Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import type { Job } from "./job";

interface Entry {
  name: string;
  kind: string;
  size: number;
  modified?: string;
}

/** Lists what was written in the job's folder while it ran. */
export function Results({ job }: { job: Job }) {
  const folder = job.path ?? job.folder ?? "";
  const route = withQuery("/api/my/files", { path: folder, sort: "modified", descending: true });
  const load = useLoad<{ path: string; entries: Entry[] }>(route, job.live ? 10_000 : undefined);
  if (load.error?.status === 403 || load.error?.status === 404) {
    return (
      <Card title="Results">
        <p class="muted">
          It ran in <code>{job.folder}</code>, which {load.error.status === 404 ? "is gone" : "the console cannot open"}.
        </p>
      </Card>
    );
  }
  const download = (path: string) => withQuery("/api/my/file", { path });
  const hasOwnFolder = job.request && !job.request.script;
  const slack = 5000; // for writes that reach the file server late
  const until = job.live || hasOwnFolder || !job.end ? Infinity : Date.parse(job.end) + slack;
  const isResult = ({ modified = "" }: Entry) =>
    Date.parse(modified) >= Date.parse(job.start ?? job.submitted) && Date.parse(modified) <= until;
  const columns: Column<Entry>[] = [
    {
      title: "Changed while it ran",
      cell: ({ name, kind }) => (
        <a class="jobs-name" href={download(`${folder}/${name}`)} download>
          {kind === "folder" ? `${name}/` : name}
        </a>
      ),
    },
    { title: "Written", optional: true, end: true, cell: ({ modified }) => modified && moment(modified) },
    { title: "Size", end: true, cell: ({ kind, size }) => kind === "file" && bytes(size) },
  ];
  const actions = load.data && (
    <>
      <Button small icon={FolderOpen} href={withQuery("/files", { path: load.data.path })}>
        Open folder
      </Button>
      {hasOwnFolder && (
        <Button small icon={Download} href={download(folder)}>
          Download all
        </Button>
      )}
    </>
  );
  return (
    <Card title="Results" actions={actions} flush>
      <Loaded load={load}>
        {({ entries }) => (
          <Table
            label="Files written while it ran"
            columns={columns}
            rows={entries.filter(isResult)}
            rowKey={({ name }) => name}
            first={10}
            empty={<p class="muted jobs-none">No file in its folder was written while it ran.</p>}
          />
        )}
      </Loaded>
    </Card>
  );
}
