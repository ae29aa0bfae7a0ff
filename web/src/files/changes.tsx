import { useEffect, useState } from "preact/hooks";
import { Drafts } from "../editor/drafts";
import { send } from "../lib/api";
import { plural } from "../lib/format";
import { useAction, useLoad } from "../lib/load";
import { Store } from "../lib/store";
import { Field } from "../ui/controls";
import { confirm, FormDialog } from "../ui/dialog";
import { about, type Entry, join, type Listing, nameOf, parentOf, shown } from "./paths";

const changes = new Store(0);

/** Has every listing loaded again. */
export const filesChanged = () => changes.set(changes.value + 1);

/** Is a listing that follows this page's changes at once, and those of others soon. */
export function useListing(address: string) {
  const load = useLoad<Listing>(address, 10_000);
  useEffect(() => changes.follow(load.reload), [load.reload]);
  return load;
}

export interface Followers {
  made?(path: string, kind: Entry["kind"]): void;
  moved?(from: string, to: string): void;
  removed?(path: string): void;
}

interface Question {
  title: string;
  verb: string;
  folder: string;
  name?: string;
  hint: string;
  act(path: string): Promise<unknown>;
}

function warningOf([first, ...others]: Entry[]): string {
  if (others.length === 0 && first?.link) return "Only the link goes. What it leads to stays.";
  if (others.length === 0 && first?.kind === "folder") return "Everything in this folder goes too. This cannot be undone.";
  const folders = [first, ...others].some((entry) => entry?.kind === "folder" && !entry.link);
  return `${folders ? "Everything in the folders goes too. " : ""}This cannot be undone.`;
}

/** Asks for what each change needs, and makes it. The caller draws the dialog. */
export function useChanges(then: Followers) {
  const [question, ask] = useState<Question>();
  const make = (kind: "file" | "folder", folder: string) =>
    ask({
      title: `New ${kind}`,
      verb: "Create",
      folder,
      hint: `In ~/${shown(folder)}`,
      act: (path) => send(kind === "file" ? "PUT" : "POST", about(kind, path)).then(() => then.made?.(path, kind)),
    });
  const rename = (from: string) =>
    ask({
      title: `Rename ${shown(nameOf(from))}`,
      verb: "Rename",
      folder: parentOf(from),
      name: nameOf(from),
      hint: "To move it, put a folder in front, as in results/name or ../name.",
      async act(to) {
        if (to === from) return;
        await send("POST", about("rename", from, { to }));
        then.moved?.(from, to);
        new Drafts().follow(from, to);
      },
    });
  const remove = useAction(async (folder: string, entries: Entry[]) => {
    const what = entries.length === 1 ? shown(entries[0]?.name ?? "") : plural(entries.length, "item");
    if (!(await confirm(`Delete ${what}?`, warningOf(entries), "Delete"))) return;
    try {
      for (const { name, kind } of entries) {
        const path = join(folder, name);
        await send("DELETE", about("file", path, { recursive: kind === "folder" }));
        new Drafts().follow(path);
        then.removed?.(path);
      }
    } finally {
      filesChanged();
    }
  });
  const dialog = question && (
    <FormDialog
      title={question.title}
      verb={question.verb}
      onSubmit={({ name = "" }) => question.act(join(question.folder, name)).then(filesChanged)}
      onClose={() => ask(undefined)}
    >
      <Field label="Name" hint={question.hint}>
        <input name="name" defaultValue={question.name} autocapitalize="none" autocomplete="off" spellcheck={false} required />
      </Field>
    </FormDialog>
  );
  return { make, rename, remove: remove.run, removing: remove.busy, dialog };
}
