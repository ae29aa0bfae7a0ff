import { useState } from "preact/hooks";
import { lines, send } from "../lib/api";
import { useAction, useLoad } from "../lib/load";
import { go, usePlace } from "../lib/router";
import { joinWords, splitWords } from "../lib/words";
import { Button, Field, Form, Tabs, type Values } from "../ui/controls";
import { Empty, Loaded, Loading, Notice, Problem } from "../ui/states";
import { Card, Page } from "../ui/surfaces";
import { FileField, NeedsFields, needsOf, ParameterField } from "./fields";
import { type Application, type JobRecord, type Listing, pageOf, type Request } from "./job";
import { AsOf, NoSlurm } from "./parts";

interface Project {
  name: string;
  args: string[];
  makefile: string;
}

const kinds = ["Project", "Script", "Application"] as const;

export default function NewJobPage() {
  const { search, searchParams: query } = usePlace();
  const again = query.get("again") && encodeURIComponent(query.get("again") ?? "");
  const slurm = useLoad<Listing>("/api/jobs/mine?limit=0", 5000);
  const projects = useLoad<Project[]>("/api/my/projects");
  const applications = useLoad<Application[]>("/api/my/applications");
  const record = useLoad<JobRecord>(again ? `/api/my/jobs/${again}` : undefined);
  const needsListed = again && (record.data || record.error) && !record.data?.request;
  const listed = useLoad<Listing>(needsListed ? `/api/jobs/${again}` : undefined);
  const awaited = [projects, applications, ...(again ? [needsListed ? listed : record] : [])];
  const job = listed.data?.jobs[0];
  // Slurm keeps a script's path and its arguments as one text, and quotes nothing.
  const [script, ...args] = job?.script?.match(/\S+/g) ?? [];
  const given: Request = record.data?.request ??
    (job && { script, args, queue: job.queue }) ?? {
      project: query.get("project") ?? undefined,
      script: query.get("script") ?? undefined,
      application: query.get("application") ?? undefined,
    };
  const draw = (listing: Listing) =>
    awaited.some((load) => !load.data && !load.error) ? (
      <Loading />
    ) : (
      <>
        <AsOf listing={listing}>{null}</AsOf>
        <Problem error={(projects.error ?? applications.error ?? listed.error)?.message} />
        {job && <Notice>This job was not submitted here, so options that were given to sbatch are not filled in.</Notice>}
        <JobForm
          key={search}
          given={given}
          listing={listing}
          projects={projects.data ?? []}
          applications={applications.data ?? []}
        />
      </>
    );
  return (
    <Page title="New job" under={{ href: "/jobs", title: "Jobs" }}>
      <div class="stack jobs-form">
        <Loaded load={slurm}>{(listing) => (listing.slurm === "absent" ? <NoSlurm /> : draw(listing))}</Loaded>
      </div>
    </Page>
  );
}

async function build(project: Project) {
  const route = `/api/my/projects/${encodeURIComponent(project.name)}/build`;
  for await (const { result } of lines<{ result?: { ok: boolean } }>("POST", route, {})) if (result?.ok) return;
  throw new Error(`${project.name} does not build, so nothing was submitted. Open the project to see why.`);
}

interface FormProps {
  given: Request;
  listing: Listing;
  projects: Project[];
  applications: Application[];
}

function JobForm({ given, listing, projects, applications }: FormProps) {
  const usual = given.project || projects.length > 0 ? "Project" : applications.length > 0 ? "Application" : "Script";
  const first = given.script ? "Script" : given.application ? "Application" : usual;
  const [kind, setKind] = useState<(typeof kinds)[number]>(first);
  const [names, setNames] = useState({
    Project: given.project ?? projects[0]?.name,
    Script: "",
    Application: given.application ?? applications[0]?.name,
  });
  const project = kind === "Project" ? projects.find(({ name }) => name === names.Project) : undefined;
  const application = kind === "Application" ? applications.find(({ name }) => name === names.Application) : undefined;
  const isGiven = kind === "Script" ? given.script : names[kind] === (kind === "Project" ? given.project : given.application);
  const filled = isGiven ? given : {};
  const submit = useAction(async (values: Values) => {
    if (project?.makefile) await build(project);
    const parameters = application?.parameters.map(({ name }) => [name, values[`parameter:${name}`]]);
    const request: Request = {
      project: project?.name,
      script: values.script,
      application: application?.name,
      args: application ? undefined : splitWords(values.args ?? ""),
      parameters: parameters && Object.fromEntries(parameters),
      name: values.name,
      ...needsOf(values),
    };
    go(pageOf((await send<JobRecord>("POST", "/api/my/jobs", request)).id));
  }, "inline");
  const choices = kind === "Project" ? projects.map(({ name }) => ({ name, title: name })) : applications;
  const hint = application?.description ?? (project && "It is built first. The job gets a copy, so you can go on editing.");
  const nothing = kind !== "Script" && choices.length === 0;
  return (
    <Form onSubmit={submit.run}>
      <Card>
        <Tabs label="What to run" names={kinds} chosen={kind} onChoose={(next) => setKind(next)} />
        {nothing && kind === "Project" && (
          <Empty title="You have no projects">
            <Button href="/projects">Create one</Button>
          </Empty>
        )}
        {nothing && kind === "Application" && (
          <Empty title="No application is listed">
            <p>
              An admin lists them under <code>applications</code> in <code>cluster.yaml</code>. For Jupyter, that takes one line:{" "}
              <code>{"jupyter: {interactive: jupyter}"}</code>
            </p>
          </Empty>
        )}
        {kind !== "Script" && !nothing && (
          <Field label={kind} hint={hint}>
            <select required value={names[kind]} onChange={(event) => setNames({ ...names, [kind]: event.currentTarget.value })}>
              {choices.map(({ name, title }) => (
                <option key={name} value={name}>
                  {title}
                </option>
              ))}
            </select>
          </Field>
        )}
        {!nothing && (
          <div key={kind + names[kind]} class="stack">
            {kind === "Script" && (
              <FileField
                name="script"
                label="Script"
                hint="It runs in the folder that it is in. Its #SBATCH lines hold for all that you leave empty below."
                first={filled.script}
                required
              />
            )}
            {kind !== "Application" && (
              <Field label="Arguments" hint="Put quotes around one that has a space.">
                <input
                  name="args"
                  class="mono"
                  autocapitalize="none"
                  defaultValue={joinWords(filled.args ?? project?.args ?? [])}
                />
              </Field>
            )}
            {application?.parameters.map((parameter) => (
              <ParameterField key={parameter.name} parameter={parameter} first={filled.parameters?.[parameter.name]} />
            ))}
            <Field label="Job name">
              <input name="name" maxLength={200} defaultValue={filled.name} placeholder={names[kind] || "as the script says"} />
            </Field>
          </div>
        )}
      </Card>
      {!nothing && (
        <>
          <Card title="What it needs">
            <NeedsFields
              key={kind + (application?.name ?? "")}
              first={{ ...(project && { cores: 2 }), ...application?.defaults, ...filled }}
              queues={listing.queues}
              unsaid={kind === "Script" ? "as the script says" : "default"}
            />
          </Card>
          <Problem error={submit.error} />
          <footer class="row">
            <Button type="submit" kind="primary" busy={submit.busy}>
              Submit job
            </Button>
            {submit.error && project && <Button href={`/projects/${encodeURIComponent(project.name)}`}>Open the project</Button>}
          </footer>
        </>
      )}
    </Form>
  );
}
