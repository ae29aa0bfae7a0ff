import { ListChecks, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { plural, sentence } from "../lib/format";
import { useLoad } from "../lib/load";
import { useQuery } from "../lib/router";
import { Button } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { Card, Page } from "../ui/surfaces";
import { JobTable } from "./JobTable";
import { byNumber, family, fromRecord, type Job, type JobRecord, type Listing, pollEvery } from "./job";
import { AsOf, NoSlurm } from "./parts";

const shows: Record<string, (job: Job) => boolean> = {
  "All jobs": () => true,
  "Waiting or running": (job) => job.live,
  Ended: (job) => !job.live,
};

/** Adds the jobs that only the desk knows of. */
function merged(listing: Listing, records: JobRecord[]): Job[] {
  const listed = new Set(listing.jobs.map((job) => family(job.id)));
  const others = records.filter((record) => !listed.has(record.id)).map((record) => fromRecord(record, listing));
  return [...others.filter((job) => job.live || listing.more === 0), ...listing.jobs].sort(
    (a, b) =>
      Number(b.live) - Number(a.live) || Date.parse(b.submitted) - Date.parse(a.submitted) || byNumber.compare(b.id, a.id),
  );
}

export default function JobsPage() {
  const [all, setAll] = useState(false);
  const load = useLoad<Listing>(`/api/jobs/mine${all ? "?limit=10000" : ""}`, pollEvery);
  const records = useLoad<JobRecord[]>("/api/my/jobs").data ?? [];
  const [show, setShow] = useQuery("show", "All jobs");
  const [filter, setFilter] = useState("");
  const matches = (job: Job) =>
    (shows[show]?.(job) ?? true) && `${job.id} ${job.name} ${job.queue}`.toLowerCase().includes(filter.trim().toLowerCase());
  const create = (
    <Button kind="primary" icon={Plus} href="/jobs/new">
      New job
    </Button>
  );
  const filters = (
    <>
      <input
        type="search"
        aria-label="Filter jobs"
        placeholder="Filter"
        onInput={(event) => setFilter(event.currentTarget.value)}
      />
      <select aria-label="Show" value={show} onChange={(event) => setShow(event.currentTarget.value)}>
        {Object.keys(shows).map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </>
  );
  const draw = (listing: Listing) => {
    const jobs = merged(listing, records);
    return (
      <AsOf listing={listing}>
        {jobs.length > 0 && (
          <Card title="Your jobs" actions={filters} flush>
            <JobTable
              label="Jobs"
              jobs={jobs.filter(matches)}
              asOf={listing.as_of}
              empty={<Empty title="No job matches">Clear the filter, or show all jobs.</Empty>}
            />
          </Card>
        )}
        {jobs.length === 0 && listing.as_of && (
          <Card>
            <Empty icon={ListChecks} title="You have no jobs yet">
              Submit a project, a script or an application with New job. Those that you submit over ssh show here too.
            </Empty>
          </Card>
        )}
        {listing.more > 0 && (
          <p class="row muted">
            {plural(listing.more, "older job")} not shown.
            {!all && (
              <Button small onClick={() => setAll(true)}>
                Show older jobs
              </Button>
            )}
          </p>
        )}
        {listing.no_history && <p class="muted">Older jobs may be missing: {sentence(listing.no_history).replace(/^T/, "t")}</p>}
      </AsOf>
    );
  };
  return (
    <Page title="Jobs" actions={load.data?.slurm !== "absent" && create}>
      <Loaded load={load}>{(listing) => (listing.slurm === "absent" ? <NoSlurm /> : draw(listing))}</Loaded>
    </Page>
  );
}
