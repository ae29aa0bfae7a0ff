import { indentWithTab } from "@codemirror/commands";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { Compartment, EditorState, type Extension, StateEffect, Text } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { basicSetup } from "codemirror";
import { about, nameOf, shown } from "../files/paths";
import { ApiError, get, messageOf, send } from "../lib/api";
import { Store } from "../lib/store";
import { confirm } from "../ui/dialog";
import type { Draft, Drafts } from "./drafts";
import { indentOf, syntaxOf } from "./languages";
import { look } from "./look";

/** A text, and the version of the file that it comes from. That is empty if there is no file. */
export interface Revision {
  text: string;
  version: string;
  encoding?: string;
  line_end?: string;
  writable?: boolean;
}

/** What a tool says about a line. */
export interface Remark {
  path: string;
  line: number;
  severity: "error" | "warning" | "note";
  message: string;
}

export interface Host {
  extend(path: string): Extension;
  remarks: Remark[];
  drafts: Drafts;
  changed(): void;
}

const hasStatus = (error: unknown, status: number) => error instanceof ApiError && error.status === status;

const docOf = (text: string) => Text.of(text.split("\n"));

/** A file in the editor. Its unsaved text is in the browser's storage until it is saved or given up. */
export class OpenFile {
  view?: EditorView;
  /** Why there is no view. */
  refusal?: ApiError;
  /** What the text was made from. */
  base: Revision = { text: "", version: "" };
  /** What is on disk, if that is no longer the base. */
  theirs?: Revision;
  comparing = false;
  dirty = false;
  /** Why the last save failed. */
  failure?: string;
  /** Where to scroll when it is next shown, since an element that leaves the page forgets. */
  scroll?: StateEffect<unknown>;
  readonly cursor = new Store("");

  private draft?: Draft;
  private baseDoc?: Text;
  private lock = new Compartment();
  private work: Promise<unknown> = Promise.resolve();
  private timer = 0;
  private closed = false;

  constructor(
    readonly path: string,
    private host: Host,
  ) {
    this.refresh();
  }

  get text() {
    return this.view?.state.doc.toString() ?? "";
  }

  /** Says that the browser has no room for the unsaved text. */
  get unkept() {
    return this.draft?.unkept !== undefined;
  }

  /** Reads and saves take turns, or a read could bring back what a save has just replaced. */
  private inTurn<T>(step: () => Promise<T>): Promise<T> {
    const done = this.work.then(step).finally(() => this.host.changed());
    this.work = done.catch(() => {});
    return done;
  }

  /** Looks at the disk, and follows it if that loses nothing. */
  refresh = () => this.inTurn(() => this.compare());

  private async compare() {
    let disk: Revision | undefined;
    try {
      disk = await get<Revision>(about("text", this.path));
      this.refusal = undefined;
    } catch (error) {
      this.refusal = error as ApiError;
    }
    if (this.closed) return;
    if (!this.view) this.draft = this.host.drafts.all().find((each) => each.path === this.path);
    const first = !this.view && (this.draft ?? disk);
    if (first) this.show(first);
    if (!this.view) return;
    if (!disk) this.theirs = hasStatus(this.refusal, 404) ? { text: "", version: "" } : this.theirs;
    else if (disk.version === this.base.version || disk.text === this.text) this.rebase(disk);
    else if (this.dirty) this.theirs = disk;
    else this.adopt(disk, disk.text);
  }

  private show(first: Revision) {
    const name = nameOf(this.path);
    this.base = first;
    this.dirty = true; // until the disk shows otherwise
    this.view = new EditorView({
      doc: first.text,
      extensions: [
        this.host.extend(this.path),
        basicSetup,
        look,
        indentOf(name, first.text),
        keymap.of([indentWithTab]),
        this.lock.of([]),
        EditorView.clipboardInputFilter.of((text) => text.replace(/\r\n?/g, "\n")),
        EditorView.contentAttributes.of({
          "aria-label": `Text of ${shown(name)}`,
          "aria-description": "Escape, then Tab, leaves the editor",
        }),
        EditorView.updateListener.of(({ state, docChanged }) => {
          const { head } = state.selection.main;
          const line = state.doc.lineAt(head);
          this.cursor.set(`Line ${line.number}, column ${head - line.from + 1}`);
          if (docChanged) this.edited();
        }),
      ],
    });
    this.mark();
    syntaxOf(name).then((syntax) => this.view?.dispatch({ effects: StateEffect.appendConfig.of(syntax) }));
  }

  private edited() {
    const was = this.dirty;
    this.dirty = !(this.baseDoc && this.view?.state.doc.eq(this.baseDoc));
    this.timer ||= setTimeout(() => this.keep(), 300);
    if (was !== this.dirty) this.host.changed();
  }

  /** Brings the browser's copy up to date, and makes it the one that the file is next opened with. */
  keep() {
    clearTimeout(this.timer);
    this.timer = 0;
    const was = this.unkept;
    const { version, encoding, line_end } = this.base;
    const next = this.dirty ? { path: this.path, text: this.text, version, encoding, line_end } : undefined;
    this.draft = this.host.drafts.replace(this.draft, next);
    if (was !== this.unkept) this.host.changed();
  }

  private rebase(disk: Revision) {
    Object.assign(this, { base: disk, baseDoc: docOf(disk.text), theirs: undefined, comparing: false });
    this.edited();
    this.keep();
    this.view?.dispatch({ effects: this.lock.reconfigure(EditorState.readOnly.of(disk.writable === false)) });
  }

  /** Takes what is on disk for the base, and shows a text. Undo brings back the one before. */
  adopt(disk: Revision, text: string) {
    // Only the part that differs is replaced, so the cursor and the marks outside it stay.
    const old = this.text;
    const most = Math.min(old.length, text.length);
    let [from, tail] = [0, 0];
    while (from < most && old[from] === text[from]) from++;
    while (from + tail < most && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    this.view?.dispatch({ changes: { from, to: old.length - tail, insert: text.slice(from, text.length - tail) } });
    this.failure = undefined;
    this.rebase(disk);
    this.host.changed();
  }

  /** Says whether the text is now on disk. If not, the user is shown why. */
  save = () => this.inTurn(async () => !this.dirty || this.put(this.base));

  /** Saves a file that was deleted. */
  restore = () => this.inTurn(() => this.put({ ...this.base, version: "" }));

  private async put({ version, encoding, line_end }: Revision): Promise<boolean> {
    const sent = { text: this.text, version, encoding, line_end };
    this.failure = undefined;
    try {
      this.rebase({ ...sent, ...(await send<Pick<Revision, "version">>("PUT", about("text", this.path), sent)) });
      return true;
    } catch (error) {
      if (hasStatus(error, 409)) await this.compare();
      if (hasStatus(error, 409) && !this.dirty && !this.theirs) return true;
      if (
        hasStatus(error, 406) &&
        (await confirm("Save it as UTF-8?", `In ${shown(nameOf(this.path))}, ${messageOf(error)}.`, "Convert and save"))
      ) {
        return this.put({ ...sent, encoding: "utf-8" });
      }
      if (hasStatus(error, 409) && this.theirs?.version) this.comparing = true;
      else this.failure = messageOf(error);
      return false;
    }
  }

  showComparison(comparing: boolean) {
    this.comparing = comparing;
    this.host.changed();
  }

  /** Marks the lines that the host has remarks on. Compilers count columns in different ways, so those are left out. */
  mark() {
    const state = this.view?.state;
    if (!state) return;
    const marks = this.host.remarks
      .filter(({ path, line }) => path === this.path && line > 0)
      .map(({ line, severity, message }): Diagnostic => {
        const { from, to, text } = state.doc.line(Math.min(line, state.doc.lines));
        return { from: from + Math.max(0, text.search(/\S/)), to, message, severity: severity === "note" ? "info" : severity };
      });
    this.view?.dispatch(setDiagnostics(state, marks));
  }

  async goTo(number: number) {
    if (!this.view) await this.work;
    const doc = this.view?.state.doc;
    if (!doc) return;
    const line = doc.line(Math.min(number, doc.lines));
    const anchor = line.from + Math.max(0, line.text.search(/\S/));
    this.scroll = EditorView.scrollIntoView(anchor, { y: "center" });
    this.view?.dispatch({ selection: { anchor }, effects: this.scroll });
  }

  close(unsaved: "keep" | "forget") {
    if (unsaved === "forget") this.dirty = false;
    this.keep();
    this.closed = true;
    this.view?.destroy();
  }
}
