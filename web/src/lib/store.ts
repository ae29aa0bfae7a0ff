import { useLayoutEffect, useState } from "preact/hooks";

/** A value outside any component, which those that use it follow. */
export class Store<T> {
  private followers = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T) {
    this.value = value;
    for (const follower of [...this.followers]) follower();
  }

  /** Returns what stops following. */
  follow(follower: () => void): () => void {
    this.followers.add(follower);
    return () => this.followers.delete(follower);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, show] = useState(() => store.value);
  useLayoutEffect(() => {
    const update = () => show(() => store.value);
    update();
    return store.follow(update);
  }, [store]);
  return store.value;
}
