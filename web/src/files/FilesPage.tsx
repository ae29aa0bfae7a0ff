import { ArrowDown, ArrowUp, Download, FilePlus, FolderOpen, FolderPlus, Pencil, Trash2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { bytes, count, moment, plural } from "../lib/format";
import { go, useQuery } from "../lib/router";
import { Button } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { Card, Page } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { useChanges, useListing } from "./changes";
import { Crumbs, EntryIcon } from "./parts";
import { about, type Entry, editPage, folderPage, join, type Listing, shown } from "./paths";
import { DropZone, UploadButton, Uploads } from "./Uploads";

const limit = 200;

export default function FilesPage() {
  const [folder] = useQuery("path");
  const [view, setView] = useState({ sort: "name", descending: false, hidden: false });
  const [sought, seek] = useState({ folder, match: "", offset: 0 });
  const { match, offset } = sought.folder === folder ? sought : { match: "", offset: 0 };
  const address = about("files", folder, { ...view, match, offset, limit });
  const load = useListing(address);
  // The answer's own spelling, since a link may give the folder as an absolute path.
  const here = load.data?.path ?? folder;
  const [ticks, setTicks] = useState({ address, names: [] as string[] });
  const entries = load.data?.entries ?? [];
  const ticked = entries.filter((entry) => ticks.address === address && ticks.names.includes(entry.name));
  const tick = (some: Entry[]) => setTicks({ address, names: some.map((entry) => entry.name) });
  const change = useChanges({ made: (path, kind) => kind === "file" && go(editPage(path)) });
  const turnTo = (offset: number) => seek({ folder, match, offset });
  const arrange = (how: Partial<typeof view>) => {
    setView({ ...view, ...how });
    turnTo(0);
  };
  useEffect(() => {
    if (offset > 0 && load.data?.entries.length === 0) turnTo(0);
  });

  const sorted = (title: string) => {
    const sort = title.toLowerCase();
    const descending = view.sort === sort ? !view.descending : sort !== "name";
    const heading = (
      <button type="button" class="sorter" title={`Sort by ${sort}`} onClick={() => arrange({ sort, descending })}>
        {title}
        {view.sort === sort && (view.descending ? <ArrowDown size={13} /> : <ArrowUp size={13} />)}
      </button>
    );
    return { title, heading };
  };
  const box = (label: string, some: Entry[]) => {
    const checked = some.every((entry) => ticked.includes(entry));
    const toggle = () => tick(checked ? ticked.filter((entry) => !some.includes(entry)) : [...ticked, ...some]);
    return <input type="checkbox" aria-label={label} checked={checked} onChange={toggle} />;
  };
  const actionsOf = (entry: Entry) => {
    const [path, name] = [join(here, entry.name), shown(entry.name)];
    return (
      <>
        {isReadable(entry) && (
          <Button small kind="quiet" icon={Download} label={`Download ${name}`} href={about("file", path)} target="_blank" />
        )}
        <Button small kind="quiet" icon={Pencil} label={`Rename ${name}`} onClick={() => change.rename(path)} />
        <Button small kind="quiet" icon={Trash2} label={`Delete ${name}`} onClick={() => change.remove(here, [entry])} />
      </>
    );
  };
  const columns: Column<Entry>[] = [
    { title: "Selected", heading: box("Select this page", entries), cell: (e) => box(`Select ${shown(e.name)}`, [e]) },
    { ...sorted("Name"), cell: (e) => <Name folder={here} entry={e} /> },
    {
      ...sorted("Size"),
      end: true,
      optional: true,
      cell: (e) => <span class="muted">{e.kind === "file" && bytes(e.size)}</span>,
    },
    { ...sorted("Modified"), optional: true, cell: (e) => <span class="muted">{e.modified && moment(e.modified)}</span> },
    { title: "Permissions", optional: true, cell: (e) => <span class="muted mono">{e.mode}</span> },
    { title: "Actions", heading: "", end: true, cell: actionsOf },
  ];
  const tools = (
    <>
      <Crumbs folder={here} onOpen={(path) => go(folderPage(path))} />
      {ticked.length > 0 && (
        <Button icon={Trash2} busy={change.removing} onClick={() => change.remove(here, ticked)}>
          Delete {plural(ticked.length, "item")}
        </Button>
      )}
      <label class="row muted">
        <input type="checkbox" checked={view.hidden} onChange={() => arrange({ hidden: !view.hidden })} />
        Hidden files
      </label>
      <input
        type="search"
        aria-label="Filter names"
        placeholder="Filter"
        value={match}
        onInput={(event) => seek({ folder, match: event.currentTarget.value, offset: 0 })}
      />
    </>
  );
  const actions = (
    <div class="row">
      <Button icon={FilePlus} onClick={() => change.make("file", here)}>
        New file
      </Button>
      <Button icon={FolderPlus} onClick={() => change.make("folder", here)}>
        New folder
      </Button>
      <UploadButton folder={here} />
    </div>
  );
  const empty = (listing: Listing) => (
    <Empty icon={FolderOpen} title={match ? "No name matches" : "This folder is empty"}>
      {listing.hidden > 0 && `It has ${plural(listing.hidden, "hidden entry", "hidden entries")}. `}
      {match ? "Clear the filter to see all." : "Drop files here to upload them."}
    </Empty>
  );
  return (
    <DropZone folder={here} class="file-list">
      <Page title="Files" actions={actions}>
        <Card actions={tools} flush>
          <Loaded load={load}>
            {(listing) => (
              <div>
                <Table
                  label="Files"
                  columns={columns}
                  rows={entries}
                  rowKey={(e) => e.name}
                  first={limit}
                  empty={empty(listing)}
                />
                {listing.total > limit && <Pager offset={offset} total={listing.total} onTurn={turnTo} />}
              </div>
            )}
          </Loaded>
        </Card>
      </Page>
      {change.dialog}
      <Uploads />
    </DropZone>
  );
}

const isReadable = (entry: Entry) => entry.kind === "file" || entry.kind === "folder";

function Name({ folder, entry }: { folder: string; entry: Entry }) {
  const path = join(folder, entry.name);
  const parts = (
    <>
      <EntryIcon entry={entry} />
      <span>
        {shown(entry.name)}
        {entry.link && <span class="muted"> → {shown(entry.link)}</span>}
        {!isReadable(entry) && (
          <span class="muted"> ({entry.kind === "broken" ? "out of reach" : "pipe, socket or device"})</span>
        )}
      </span>
    </>
  );
  if (!isReadable(entry)) return <span class="entry">{parts}</span>;
  return (
    <a class="entry" title={shown(entry.name)} href={(entry.kind === "folder" ? folderPage : editPage)(path)}>
      {parts}
    </a>
  );
}

function Pager({ offset, total, onTurn }: { offset: number; total: number; onTurn(offset: number): void }) {
  return (
    <footer class="row">
      <span class="muted grow">
        {count(offset + 1)} to {count(Math.min(total, offset + limit))} of {count(total)}
      </span>
      <Button small disabled={offset === 0} onClick={() => onTurn(offset - limit)}>
        Previous
      </Button>
      <Button small disabled={offset + limit >= total} onClick={() => onTurn(offset + limit)}>
        Next
      </Button>
    </footer>
  );
}
