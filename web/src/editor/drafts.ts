import { isWithin } from "../files/paths";
import { Kept } from "../lib/kept";
import { me } from "../lib/me";
import type { Revision } from "./file";

/** A file's unsaved text. */
export interface Draft extends Revision {
  path: string;
  /** Set if the storage had no room for it. That then has an older text, or none. */
  unkept?: { account: string; older?: string };
}

/** These last only until the browser leaves the console. */
let unkept: Draft[] = [];

addEventListener("beforeunload", (event) => unkept.length > 0 && event.preventDefault());

/** An account's drafts. A file can have several, since no browser tab writes over another's. */
export class Drafts {
  private account = me().name;
  private stored = new Kept<Draft[]>("drafts");

  /** The latest come first. */
  all(): Draft[] {
    return [...unkept.filter((each) => each.unkept?.account === this.account), ...(this.stored.read() ?? [])];
  }

  /** Puts a draft, or nothing, in the place of the one that it was made from. Returns it as it is kept. */
  replace(last: Draft | undefined, next?: Draft): Draft | undefined {
    if (!last && !next) return;
    const path = (last ?? next)?.path;
    const stays = (each: Draft) => each.path !== path || ![last?.text, last?.unkept?.older, next?.text].includes(each.text);
    unkept = unkept.filter((each) => each.unkept?.account !== this.account || stays(each));
    const others = (this.stored.read() ?? []).filter(stays);
    if (this.stored.write(next ? [next, ...others] : others) || !next) return next;
    const older = last?.unkept ? last.unkept.older : last?.text;
    unkept.unshift({ ...next, unkept: { account: this.account, older } });
    return unkept[0];
  }

  /** Follows a file or folder to its new path, or with none forgets what was in it. */
  follow(from: string, to?: string) {
    const drafts = this.all().filter((each) => isWithin(each.path, from));
    for (const draft of drafts) this.replace(draft);
    if (to === undefined) return;
    for (const { unkept, ...draft } of drafts.reverse()) {
      const path = to + draft.path.slice(from.length);
      this.replace({ ...draft, path, unkept }, { ...draft, path });
    }
  }
}
