import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { useLoad } from "../lib/load";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Crumbs, EntryIcon } from "./parts";
import { about, join, type Listing, shown } from "./paths";

interface PickFileProps {
  title: string;
  /** Gets a path relative to the home. The dialog then closes. */
  onPick(path: string): void;
  onClose(): void;
}

export function PickFile({ title, onPick, onClose }: PickFileProps) {
  const [{ folder, match }, setPlace] = useState({ folder: "", match: "" });
  const load = useLoad<Listing>(about("files", folder, { match, limit: 200, hidden: match.startsWith(".") }));
  const enter = (folder: string) => setPlace({ folder, match: "" });
  const pick = (path: string) => {
    onPick(path);
    onClose();
  };
  const list = ({ entries, total }: Listing) => (
    <div>
      {entries.map((entry) => (
        <button
          key={entry.name}
          type="button"
          class="entry"
          disabled={entry.kind !== "folder" && entry.kind !== "file"}
          onClick={() => (entry.kind === "folder" ? enter : pick)(join(folder, entry.name))}
        >
          <EntryIcon entry={entry} />
          <span>{shown(entry.name)}</span>
        </button>
      ))}
      {total === 0 && <Empty title={match ? "No name matches" : "This folder is empty"} />}
      {total > entries.length && <p class="entry muted">Filter to see the other {count(total - entries.length)}.</p>}
    </div>
  );
  return (
    <Dialog title={title} onClose={onClose}>
      <input
        type="search"
        aria-label="Filter names"
        placeholder="Filter"
        value={match}
        // Or it would submit a form that the dialog is opened from.
        onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        onInput={(event) => setPlace({ folder, match: event.currentTarget.value })}
      />
      <Crumbs folder={folder} onOpen={enter} />
      <div class="pick-list">
        <Loaded load={load}>{list}</Loaded>
      </div>
      <footer class="row">
        <Button onClick={onClose}>Cancel</Button>
      </footer>
    </Dialog>
  );
}
