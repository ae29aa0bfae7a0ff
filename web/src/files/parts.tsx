import { File, FileQuestionMark, FileSymlink, Folder, FolderSymlink, House } from "lucide-preact";
import { Fragment } from "preact";
import { type Entry, shown } from "./paths";
import "./files.css";

export function EntryIcon({ entry }: { entry: Entry }) {
  const kinds = entry.link ? { file: FileSymlink, folder: FolderSymlink } : { file: File, folder: Folder };
  const Icon = entry.kind === "file" || entry.kind === "folder" ? kinds[entry.kind] : FileQuestionMark;
  return <Icon size={16} class={entry.kind === "folder" ? "folder-icon" : "muted"} />;
}

/** Shows the way from the home to a folder. */
export function Crumbs({ folder, onOpen }: { folder: string; onOpen(folder: string): void }) {
  const names = folder.split("/").filter(Boolean);
  return (
    <nav class="crumbs grow" aria-label="Folder">
      <button type="button" onClick={() => onOpen("")}>
        <House size={15} /> Home
      </button>
      {names.map((name, i) => {
        const path = names.slice(0, i + 1).join("/");
        return (
          <Fragment key={path}>
            <span class="muted">/</span>
            <button type="button" onClick={() => onOpen(path)}>
              {shown(name)}
            </button>
          </Fragment>
        );
      })}
    </nav>
  );
}
