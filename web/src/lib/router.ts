import { Store, useStore } from "./store";

const place = new Store(new URL(location.href));
const arrive = () => place.set(new URL(location.href));

export const usePlace = () => useStore(place);

export function go(to: string, how: "push" | "replace" = "push") {
  history[how === "push" ? "pushState" : "replaceState"](null, "", to);
  arrive();
}

/** Is state that lives in the address, so that it can be reloaded and shared. */
export function useQuery(key: string, usual = ""): [string, (value: string) => void] {
  const set = (value: string) => {
    const next = new URL(location.href);
    if (value === usual) next.searchParams.delete(key);
    else next.searchParams.set(key, value);
    go(next.href, "replace");
  };
  return [usePlace().searchParams.get(key) ?? usual, set];
}

/** What a page is given: the parts of the path that its pattern names with a colon. */
export interface PageProps {
  params: Record<string, string>;
}

export function match(pattern: string, path: string): PageProps["params"] | undefined {
  const found = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}/?$`).exec(path);
  if (found) return Object.fromEntries(Object.entries(found.groups ?? {}).map(([key, text]) => [key, decodeURIComponent(text)]));
}

addEventListener("popstate", arrive);

// A plain link moves between pages without loading them anew.
addEventListener("click", (event) => {
  const link = (event.target as Element).closest("a");
  const plain = !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (link && plain && link.origin === location.origin && !link.target && !link.hash && !link.pathname.startsWith("/api/")) {
    event.preventDefault();
    go(link.href);
  }
});
