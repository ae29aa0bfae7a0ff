import { Kept } from "../lib/kept";
import { me } from "../lib/me";
import { Store } from "../lib/store";

const stores = new Map<string, unknown>();

/** Is one store for each name and project, which the browser keeps. */
export function remembered<T>(name: string, project: string, usual: T): Store<T> {
  const key = JSON.stringify([me().name, name, project]);
  if (!stores.has(key)) {
    const kept = new Kept<T>(name, project);
    const store = new Store(kept.read() ?? usual);
    store.follow(() => kept.write(store.value));
    stores.set(key, store);
  }
  return stores.get(key) as Store<T>;
}
