import type { ComponentChildren } from "preact";
import { count, duration, moment } from "../lib/format";
import { type Column, Table } from "../ui/table";
import { type Job, pageOf, ranFor } from "./job";
import { State } from "./parts";

export function JobTable({ label, jobs, asOf, empty }: { label: string; jobs: Job[]; asOf?: string; empty?: ComponentChildren }) {
  const columns: Column<Job>[] = [
    { title: "Job", cell: (job) => <span class="muted jobs-id">{job.id}</span> },
    {
      title: "Name",
      cell: (job) => (
        <>
          <a class="jobs-name" href={pageOf(job.id)}>
            {job.name.trim() ? job.name : "(no name)"}
          </a>
          {job.state === "PENDING" && <div class="muted jobs-why">{job.why}</div>}
        </>
      ),
    },
    { title: "State", cell: (job) => <State job={job} /> },
    { title: "Queue", optional: true, cell: (job) => job.queue },
    { title: "Submitted", optional: true, cell: (job) => job.submitted && <span class="jobs-id">{moment(job.submitted)}</span> },
    { title: "Cores", optional: true, end: true, cell: (job) => (job.cpus ? count(job.cpus) : "") },
    {
      title: "Ran for",
      optional: true,
      end: true,
      cell: (job) => {
        const seconds = ranFor(job, asOf);
        return seconds === undefined ? "" : duration(seconds);
      },
    },
    { title: "Exit code", optional: true, end: true, cell: (job) => (job.signal ? `signal ${job.signal}` : job.exit_code) },
  ];
  return <Table label={label} columns={columns} rows={jobs} rowKey={(job) => job.id} empty={empty} first={200} />;
}
