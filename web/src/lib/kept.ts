import { me } from "./me";

const format = 1;

/** A value that the browser keeps for one account. Nothing here throws: storage may be full or forbidden. */
export class Kept<T> {
  private key: string;

  constructor(...name: string[]) {
    this.key = JSON.stringify([me().name, me().user, ...name]);
  }

  read(): T | undefined {
    try {
      const stored = JSON.parse(localStorage.getItem(this.key) ?? "{}");
      return stored.format === format ? stored.value : undefined;
    } catch {
      return;
    }
  }

  /** Says whether it worked. */
  write(value: T): boolean {
    try {
      localStorage.setItem(this.key, JSON.stringify({ format, value }));
      return true;
    } catch {
      return false;
    }
  }
}
