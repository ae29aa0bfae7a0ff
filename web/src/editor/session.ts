import type { Extension } from "@codemirror/state";
import { isWithin, nameOf, shown } from "../files/paths";
import { Kept } from "../lib/kept";
import { Store } from "../lib/store";
import { confirm } from "../ui/dialog";
import { Drafts } from "./drafts";
import { type Host, OpenFile, type Remark } from "./file";

/** Past this, the oldest file without unsaved text makes room. */
const mostTabs = 16;

/** The files that are open on one page. They come back at the next visit. */
export class Session implements Host {
  files: OpenFile[] = [];
  current?: OpenFile;
  remarks: Remark[] = [];
  readonly drafts = new Drafts();
  /** Counts the changes, for those who draw it. */
  readonly changes = new Store(0);
  /** The file whose text is to get the keyboard as soon as it is shown. */
  wanted?: OpenFile;

  private tabs: Kept<{ paths: string[]; current?: string }>;

  constructor(
    /** The project's folder, or nothing for the page that edits any file. */
    private root: string,
    readonly extend: (path: string) => Extension = () => [],
  ) {
    this.tabs = new Kept("tabs", root);
  }

  /** Opens the files of the last visit, or else the usual one, and a project's unsaved ones. Returns what ends the session. */
  begin(usual?: string): () => void {
    const last = this.tabs.read();
    const unsaved = this.drafts.all().flatMap(({ path }) => (this.root && isWithin(path, this.root) ? [path] : []));
    const paths = new Set([...(last?.paths.length ? last.paths : usual ? [usual] : []), ...unsaved]);
    this.files = [...paths].map((path) => new OpenFile(path, this));
    this.choose(this.files.find((file) => file.path === last?.current) ?? this.files[0]);
    const over = new AbortController();
    const leave = (event: Event) => {
      for (const file of this.files) file.keep();
      if (this.files.some((file) => file.unkept)) event.preventDefault();
    };
    for (const type of ["beforeunload", "pagehide"]) addEventListener(type, leave, { signal: over.signal });
    return () => {
      over.abort();
      for (const file of this.files) file.close("keep");
    };
  }

  changed() {
    this.changes.set(this.changes.value + 1);
  }

  choose(file: OpenFile | undefined) {
    this.current = file;
    this.tabs.write({ paths: this.files.map((each) => each.path), current: file?.path });
    this.changed();
  }

  open(path: string, line?: number, focus = false) {
    const file = this.files.find((each) => each.path === path) ?? new OpenFile(path, this);
    if (!this.files.includes(file)) this.files.push(file);
    const spare = this.files.find((each) => each !== file && !each.dirty && (each.view || each.refusal));
    if (spare && this.files.length > mostTabs) this.drop(spare);
    this.wanted = focus ? file : undefined;
    this.choose(file);
    if (line) file.goTo(line);
  }

  async close(file: OpenFile) {
    const title = `Close ${shown(nameOf(file.path))} without saving?`;
    if (!file.dirty || (await confirm(title, "Your changes to it will be lost.", "Discard changes"))) this.drop(file);
  }

  private drop(file: OpenFile) {
    const at = this.files.indexOf(file);
    file.close("forget");
    this.files = this.files.filter((each) => each !== file);
    this.choose(file === this.current ? (this.files[at] ?? this.files.at(-1)) : this.current);
  }

  /** Says whether all are saved, and shows the first that is not. */
  async saveAll(): Promise<boolean> {
    for (const file of this.files) {
      if (await file.save()) continue;
      this.choose(file);
      return false;
    }
    return true;
  }

  mark(remarks: Remark[]) {
    this.remarks = remarks;
    for (const file of this.files) file.mark();
  }

  /** The drafts are to follow at once, before the files are read under their new names. */
  moved = (from: string, to: string) => {
    for (const file of this.files.filter((each) => isWithin(each.path, from))) {
      file.close("keep");
      const path = to + file.path.slice(from.length);
      const heir = this.files.find((each) => each.path === path) ?? new OpenFile(path, this);
      this.files = [...new Set(this.files.map((each) => (each === file ? heir : each)))];
      this.choose(file === this.current ? heir : this.current);
    }
  };

  /** A file with unsaved text stays, and can be saved again. */
  removed = (path: string) => {
    for (const file of this.files.filter((each) => isWithin(each.path, path))) {
      file.keep();
      if (file.dirty) file.refresh();
      else this.drop(file);
    }
  };
}
