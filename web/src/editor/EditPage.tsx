import { Download, Send } from "lucide-preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { about, editPage, folderPage, nameOf, parentOf, shown } from "../files/paths";
import { withQuery } from "../lib/api";
import { useAction } from "../lib/load";
import { go, useQuery } from "../lib/router";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Page } from "../ui/surfaces";
import { Editor } from "./Editor";
import { Session } from "./session";

export default function EditPage() {
  const [asked] = useQuery("path");
  const [session] = useState(() => new Session(""));
  useStore(session.changes);
  useLayoutEffect(() => session.begin(), [session]);
  useLayoutEffect(() => {
    if (asked && asked !== session.current?.path) session.open(asked, 0, true);
  }, [session, asked]);
  const path = session.current?.path;
  useLayoutEffect(() => go(editPage(session.current?.path ?? ""), "replace"), [session, session.current]);
  const folder = parentOf(path ?? "");
  const submit = useAction(async () => (await session.current?.save()) && go(withQuery("/jobs/new", { script: path })));
  const actions = path && (
    <div class="row">
      <Button icon={Download} href={about("file", path)} target="_blank">
        Download
      </Button>
      {/^#(SBATCH|PBS) /m.test(session.current?.base.text ?? "") && (
        <Button icon={Send} busy={submit.busy} onClick={submit.run}>
          Submit as a job
        </Button>
      )}
    </div>
  );
  return (
    <Page
      fill
      title={path ? shown(nameOf(path)) : "Editor"}
      under={{ href: folderPage(folder), title: folder ? `~/${shown(folder)}` : "Home" }}
      actions={actions}
    >
      <div class="card lone-editor">
        <Editor session={session}>
          <Button href="/files">Browse your files</Button>
        </Editor>
      </div>
    </Page>
  );
}
