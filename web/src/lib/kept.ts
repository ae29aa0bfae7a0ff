import { me } from "./me";

const format = 1;

/** A value that the browser keeps for one account. Nothing here throws: storage may be full or forbidden. */
export class Kept<T> {
  private key: string;
  /** What this page has read or written, as against what another tab has. */
  private known: string | null = null;

  constructor(...name: string[]) {
    this.key = JSON.stringify([me().name, me().user, ...name]);
  }

  read(): T | undefined {
    try {
      const text = localStorage.getItem(this.key);
      const stored = JSON.parse(text ?? "{}");
      if (stored.format !== format) return;
      this.known = text;
      return stored.value;
    } catch {
      return;
    }
  }

  /** Says whether it worked. */
  write(value: T): boolean {
    try {
      const text = JSON.stringify({ format, value });
      localStorage.setItem(this.key, text);
      this.known = text;
      return true;
    } catch {
      return false;
    }
  }

  forget() {
    if (this.known !== null && localStorage.getItem(this.key) === this.known) localStorage.removeItem(this.key);
    this.known = null;
  }
}
