import { Ban, ExternalLink, RotateCw, SearchX } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { send } from "../lib/api";
import { bytes, count, duration, moment, sentence } from "../lib/format";
import { useAction, useLoad, useNow } from "../lib/load";
import { me } from "../lib/me";
import type { PageProps } from "../lib/router";
import { Button } from "../ui/controls";
import { confirm } from "../ui/dialog";
import { Empty, Loaded, Notice } from "../ui/states";
import { Card, Page } from "../ui/surfaces";
import { toast } from "../ui/toast";
import { JobTable } from "./JobTable";
import {
  byNumber,
  family,
  fromRecord,
  type Job,
  type JobRecord,
  type Listing,
  limitText,
  pageOf,
  pollEvery,
  ranFor,
} from "./job";
import { Output } from "./Output";
import { AsOf, NoSlurm, State, toneOf } from "./parts";
import { Results } from "./Results";

const under = { href: "/jobs", title: "Jobs" };

export default function JobPage({ params }: PageProps) {
  return <OneJob key={params.id} id={params.id ?? ""} />;
}

function OneJob({ id }: { id: string }) {
  const name = encodeURIComponent(id);
  // A job that has ended can still be requeued, so it is looked at now and then.
  const [every, setEvery] = useState<number | undefined>(pollEvery);
  const load = useLoad<Listing>(`/api/jobs/${name}`, every);
  const desk = useLoad<JobRecord>(`/api/my/jobs/${name}`);
  const forgotten = load.error?.status === 404;
  const listing = forgotten ? undefined : load.data;
  const tasks = listing?.jobs.some((job) => job.id !== id) ? listing.jobs : undefined;
  const listed = tasks ? undefined : listing?.jobs[0];
  // Slurm uses a number again once it has lost its state.
  const mark = listed?.folder ? "folder" : "name";
  const record = listed && listed[mark] !== desk.data?.[mark] ? undefined : desk.data;
  const job = listed ? { ...record, ...listed } : record && (listing || forgotten) ? fromRecord(record, listing) : undefined;
  const live = listing?.jobs.some((each) => each.live) || (!tasks && job?.live);
  const settled = listing?.slurm === "up" && !live && listed?.state !== "UNKNOWN";
  useEffect(() => setEvery(forgotten ? undefined : settled ? 10 * pollEvery : pollEvery), [forgotten, settled]);
  const cancel = useAction(async () => {
    if (!(await confirm(`Cancel job ${id}?`, "What it has written stays.", "End the job"))) return;
    await send("POST", `/api/my/jobs/${name}/cancel`);
    toast("Slurm is ending the job.");
  });

  if (forgotten && desk.error) {
    return (
      <Page title={`Job ${id}`} under={under}>
        <Empty icon={SearchX} title={`You have no job ${id}`}>
          {desk.error.status === 404 ? "It is somebody else's, or Slurm has forgotten it." : sentence(desk.error.message)}
          <Button href="/jobs">See your jobs</Button>
        </Empty>
      </Page>
    );
  }
  const some = tasks?.[0] ?? job;
  const actions = (
    <div class="row">
      {(record?.request || some?.script) && (
        <Button icon={RotateCw} href={`/jobs/new?again=${name}`}>
          Resubmit
        </Button>
      )}
      {live && (
        <Button icon={Ban} busy={cancel.busy} onClick={cancel.run}>
          Cancel job
        </Button>
      )}
    </div>
  );
  const guess = !record && listed?.folder && !listed.live ? `${listed.folder}/slurm-${id}.out` : undefined;
  const body = tasks ? (
    <AsOf listing={listing}>
      <Card title={listing?.more ? `Tasks, with ${count(listing.more)} more not shown` : "Tasks"} flush>
        <JobTable label="Tasks" jobs={[...tasks].sort((a, b) => byNumber.compare(a.id, b.id))} asOf={listing?.as_of} />
      </Card>
    </AsOf>
  ) : job ? (
    <Details job={job} listing={listing} path={listed?.output ?? guess} />
  ) : (
    <AsOf listing={listing}>{null}</AsOf>
  );
  const status = !tasks && job && (
    <span class={listing?.slurm === "down" || (load.error && !forgotten) ? "stale" : undefined}>
      <State job={job} />
    </span>
  );
  return (
    <Page title={some?.name.trim() || `Job ${id}`} under={under} status={status} actions={actions}>
      {forgotten ? (
        body
      ) : (
        <Loaded load={desk.data || desk.error ? load : { reload: load.reload }}>
          {({ slurm }) => (slurm === "absent" && !job ? <NoSlurm /> : body)}
        </Loaded>
      )}
    </Page>
  );
}

function Details({ job, listing, path }: { job: Job; listing?: Listing; path?: string }) {
  const waits = job.state === "PENDING" || job.state === "SUBMITTED";
  // A test run, like any job of salloc's, prints to whatever started it.
  const hasFiles = path ?? job.output ?? job.request;
  const seconds = ranFor(job, listing?.as_of);
  const tres = (key: string) => new RegExp(`(?:^|,)${key}=([^,]+)`).exec(job.resources ?? "")?.[1];
  const memory = tres("mem");
  const facts: Record<string, ComponentChildren> = {
    Job: job.id,
    "Part of": family(job.id) !== job.id && <a href={pageOf(family(job.id))}>{family(job.id)}</a>,
    Project: job.request?.project && <a href={`/projects/${encodeURIComponent(job.request.project)}`}>{job.request.project}</a>,
    Script: job.request?.script,
    Application: job.request?.application,
    Queue: job.queue,
    Account: job.account,
    Nodes: job.nodes,
    Cores: job.cpus ? count(job.cpus) : undefined,
    Memory: memory && bytes(Number.parseFloat(memory) * 1024 ** ("KMGTP".indexOf(memory.slice(-1)) + 1)),
    GPUs: tres("gres/gpu"),
    "Time limit": limitText(job.limit),
    Submitted: job.submitted && moment(job.submitted),
    [waits ? "Expected start" : "Started"]: job.start && moment(job.start),
    "Ran for": seconds !== undefined && duration(seconds),
    "Exit code": job.exit_code?.toString(),
    "Slurm's reason": waits && job.reason,
  };
  return (
    <>
      <AsOf listing={listing}>
        {job.why && <Notice tone={waits ? "info" : toneOf(job)}>{job.why}</Notice>}
        {job.interactive && job.state === "RUNNING" && <Opener id={job.id} />}
        <Card>
          <dl class="jobs-facts">
            {Object.entries(facts).map(
              ([title, fact]) =>
                fact && (
                  <div key={title}>
                    <dt>{title}</dt>
                    <dd>{fact}</dd>
                  </div>
                ),
            )}
          </dl>
        </Card>
      </AsOf>
      {!waits && hasFiles && (job.start || job.state === "UNKNOWN") && (
        <>
          <Output id={job.id} path={path} errors={job.errors} live={job.live || listing?.slurm === "down"} />
          {!job.interactive && <Results job={job} />}
        </>
      )}
      {!job.folder && job.start && (
        <p class="muted">
          Slurm has forgotten where it wrote. Look for its output in <a href="/files">your files</a>.
        </p>
      )}
    </>
  );
}

function Opener({ id }: { id: string }) {
  const [since] = useState(Date.now);
  const [every, setEvery] = useState(1000);
  const { data } = useLoad<{ ready: boolean; path: string; why?: string }>(`/api/my/jobs/${id}/app`, every);
  const late = useNow() - since > 60_000;
  useEffect(() => setEvery(data?.ready ? 30_000 : 1000), [data?.ready]);
  if (!data?.ready) {
    const why = late && data?.why ? ` It does not answer yet, and its output may say why (${data.why}).` : "";
    return <Notice>The application is starting.{why}</Notice>;
  }
  const open = (
    <Button small kind="primary" icon={ExternalLink} href={me().apps_url + data.path} target="_blank">
      Open application
    </Button>
  );
  return (
    <Notice tone="good" action={open}>
      The application is ready, for you alone. Cancel the job when you are done, to free its cores.
    </Notice>
  );
}
