import { Download, FolderCode, Pencil, Plus, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { useChanges } from "../files/changes";
import { about, type Entry, parentOf, shown } from "../files/paths";
import { get, send } from "../lib/api";
import { ago } from "../lib/format";
import { useAction, useLoad } from "../lib/load";
import { go } from "../lib/router";
import { Button, Field, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Empty, Loaded, Notice } from "../ui/states";
import { Badge, Card, Page } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import type { Project } from "./workbench";
import "./projects.css";

interface Template {
  name: string;
  language: string;
  about: string;
  advice?: string;
}

const pageOf = (project: Project) => `/projects/${encodeURIComponent(project.name)}`;

export default function ProjectsPage() {
  const load = useLoad<Project[]>("/api/my/projects", 15_000);
  const [creating, setCreating] = useState(false);
  const change = useChanges({ moved: load.reload, removed: load.reload });
  const remove = useAction(async ({ path }: Project) => change.remove(parentOf(path), [await get<Entry>(about("entry", path))]));
  const actionsOf = (p: Project) => (
    <>
      <Button
        small
        kind="quiet"
        icon={Download}
        label={`Download ${shown(p.name)}`}
        href={about("file", p.path)}
        target="_blank"
      />
      <Button small kind="quiet" icon={Pencil} label={`Rename ${shown(p.name)}`} onClick={() => change.rename(p.path)} />
      <Button small kind="quiet" icon={Trash2} label={`Delete ${shown(p.name)}`} onClick={() => remove.run(p)} />
    </>
  );
  const columns: Column<Project>[] = [
    {
      title: "Name",
      cell: (p) => (
        <a class="project-name" href={pageOf(p)}>
          {shown(p.name)}
        </a>
      ),
    },
    {
      title: "Language",
      cell: (p) => (
        <span class="row">
          {p.language && <Badge>{p.language}</Badge>}
          {!p.makefile && <span class="muted">no Makefile</span>}
        </span>
      ),
    },
    { title: "Changed", optional: true, cell: (p) => <span class="muted">{ago(p.modified)}</span> },
    { title: "Actions", heading: "", end: true, cell: actionsOf },
  ];
  const create = (
    <Button kind="primary" icon={Plus} onClick={() => setCreating(true)}>
      New project
    </Button>
  );
  const empty = (
    <Empty icon={FolderCode} title="You have no projects yet">
      <p>
        Start from a working parallel program in C, Fortran or Go. Any folder with a Makefile in <code>~/projects</code> is a
        project too.
      </p>
      {create}
    </Empty>
  );
  return (
    <Page title="Projects" actions={load.data?.length !== 0 && create}>
      <Card flush>
        <Loaded load={load}>
          {(projects) => <Table label="Projects" columns={columns} rows={projects} rowKey={(p) => p.name} empty={empty} />}
        </Loaded>
      </Card>
      {creating && <NewProject onClose={() => setCreating(false)} />}
      {change.dialog}
    </Page>
  );
}

function NewProject({ onClose }: { onClose(): void }) {
  const load = useLoad<Template[]>("/api/my/templates");
  const [chosen, choose] = useState("c");
  const advice = load.data?.find((template) => template.name === chosen)?.advice;
  const create = async ({ name = "" }: Values) =>
    go(pageOf(await send<Project>("POST", "/api/my/projects", { name: name.trim(), template: chosen })));
  const option = ({ name, language, about }: Template) => (
    <label key={name}>
      <input type="radio" name="template" aria-label={language} checked={name === chosen} onChange={() => choose(name)} />
      <strong>{language}</strong>
      <span class="muted">{about}</span>
    </label>
  );
  return (
    <FormDialog title="New project" verb="Create" onSubmit={create} onClose={onClose}>
      <Field label="Name" hint="It becomes a folder in ~/projects.">
        <input name="name" autocapitalize="none" autocomplete="off" spellcheck={false} required />
      </Field>
      <fieldset class="templates">
        <legend>Template</legend>
        <Loaded load={load}>{(templates) => templates.map(option)}</Loaded>
      </fieldset>
      {advice && <Notice tone="warn">{advice}</Notice>}
    </FormDialog>
  );
}
