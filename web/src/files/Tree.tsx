import { ChevronDown, ChevronRight, Download, FilePlus, FolderPlus, Pencil, Trash2 } from "lucide-preact";
import { Fragment } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count, sentence } from "../lib/format";
import { Button } from "../ui/controls";
import { type Followers, useChanges, useListing } from "./changes";
import { EntryIcon } from "./parts";
import { about, type Entry, folderPage, isWithin, join, nameOf, parentOf, shown } from "./paths";
import { DropZone, UploadButton } from "./Uploads";

interface TreeProps extends Omit<Followers, "made"> {
  root: string;
  /** The file that is being edited. */
  current?: string;
  onOpen(path: string): void;
}

interface Choice {
  path: string;
  entry: Entry;
}

const fileAt = (path: string): Choice => ({ path, entry: { name: nameOf(path), kind: "file", size: 0 } });

/** A folder and all below it. The buttons above act on the chosen entry. */
export function Tree({ root, current, onOpen, moved, removed }: TreeProps) {
  const [chosen, choose] = useState<Choice>();
  const [unfolded, setUnfolded] = useState<string[]>([]);
  useEffect(() => {
    const isHere = current !== undefined && isWithin(current, root);
    choose(isHere ? fileAt(current) : undefined);
    if (isHere) setUnfolded((last) => [...last, parentOf(current)]);
  }, [current, root]);
  const change = useChanges({
    made(path, kind) {
      setUnfolded([...unfolded, parentOf(path)]);
      if (kind === "file") onOpen(path);
    },
    moved(from, to) {
      choose(undefined);
      moved?.(from, to);
    },
    removed(path) {
      choose(undefined);
      removed?.(path);
    },
  });
  const isUnfolded = (path: string) => unfolded.some((each) => isWithin(each, path));
  const pick = ({ path, entry }: Choice) => {
    choose({ path, entry });
    if (entry.kind !== "folder") onOpen(path);
    else if (!isUnfolded(path)) setUnfolded([...unfolded, path]);
    else setUnfolded([...unfolded.filter((each) => !isWithin(each, path)), parentOf(path)]);
  };
  const target = chosen?.path ?? root;
  const folder = chosen && chosen.entry.kind !== "folder" ? parentOf(target) : target;
  const name = shown(nameOf(target));
  const quiet = { small: true, kind: "quiet" } as const;
  return (
    <DropZone folder={folder} class="file-tree">
      <header class="row">
        <Button {...quiet} icon={FilePlus} label="New file" onClick={() => change.make("file", folder)} />
        <Button {...quiet} icon={FolderPlus} label="New folder" onClick={() => change.make("folder", folder)} />
        <UploadButton small folder={folder} />
        <span class="grow" />
        <Button {...quiet} icon={Download} label={`Download ${name}`} href={about("file", target)} target="_blank" />
        <Button {...quiet} icon={Pencil} label={`Rename ${name}`} disabled={!chosen} onClick={() => change.rename(target)} />
        <Button
          {...quiet}
          icon={Trash2}
          label={`Delete ${name}`}
          disabled={!chosen}
          onClick={() => chosen && change.remove(parentOf(target), [chosen.entry])}
        />
      </header>
      <div
        role="tree"
        aria-label="Files"
        tabIndex={0}
        onKeyDown={steer}
        onClick={(event) => event.target === event.currentTarget && choose(undefined)}
      >
        <Branch folder={root} depth={0} chosen={chosen?.path} isUnfolded={isUnfolded} onPick={pick} />
      </div>
      {change.dialog}
    </DropZone>
  );
}

function steer(event: KeyboardEvent) {
  const items = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>("[role=treeitem]")];
  const at = items.indexOf(event.target as HTMLElement);
  const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: items.length - 1 }[event.key];
  if (next !== undefined) items[next]?.focus();
  else if (items[at]?.getAttribute("aria-expanded") === { ArrowRight: "false", ArrowLeft: "true" }[event.key]) items[at]?.click();
  if (next !== undefined) event.preventDefault();
}

interface BranchProps {
  folder: string;
  depth: number;
  chosen?: string;
  isUnfolded(path: string): boolean;
  onPick(choice: Choice): void;
}

function Branch(props: BranchProps) {
  const { folder, depth, chosen, isUnfolded, onPick } = props;
  const { data, error } = useListing(about("files", folder, { hidden: true, limit: 300 }));
  const style = { "--depth": depth };
  const note = error ? sentence(error.message) : !data ? "Loading…" : data.total === 0 && "Empty";
  return (
    <>
      {note && (
        <p class="entry muted" style={style}>
          {note}
        </p>
      )}
      {data?.entries.map((entry) => {
        const path = join(folder, entry.name);
        const open = entry.kind === "folder" ? isUnfolded(path) : undefined;
        const Arrow = open ? ChevronDown : ChevronRight;
        return (
          <Fragment key={path}>
            <button
              type="button"
              role="treeitem"
              class={error ? "entry stale" : "entry"}
              style={style}
              tabIndex={-1}
              title={shown(entry.name)}
              aria-level={depth + 1}
              aria-expanded={open}
              aria-selected={path === chosen}
              onClick={() => onPick({ path, entry })}
            >
              {open === undefined ? <EntryIcon entry={entry} /> : <Arrow size={16} class="folder-icon" />}
              <span>{shown(entry.name)}</span>
            </button>
            {open && <Branch {...props} folder={path} depth={depth + 1} />}
          </Fragment>
        );
      })}
      {data && data.total > data.entries.length && (
        <a class="entry muted" style={style} href={folderPage(folder)}>
          Show all {count(data.total)}
        </a>
      )}
    </>
  );
}
