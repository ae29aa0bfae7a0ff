import { me } from "../lib/me";
import { Store } from "../lib/store";

const stores = new Map<string, unknown>();

/** Is one store for each name and project, which this browser keeps for the account. A name ends in its format's version. */
export function remembered<T extends object>(name: string, project: string, usual: T): Store<T> {
  const key = JSON.stringify([name, me().name, project]);
  if (!stores.has(key)) {
    const read = (): T => {
      try {
        return { ...usual, ...JSON.parse(localStorage.getItem(key) ?? "{}") };
      } catch {
        return usual;
      }
    };
    const store = new Store(read());
    store.follow(() => {
      try {
        localStorage.setItem(key, JSON.stringify(store.value));
      } catch {} // with storage full, it lasts until the page is left
    });
    stores.set(key, store);
  }
  return stores.get(key) as Store<T>;
}
