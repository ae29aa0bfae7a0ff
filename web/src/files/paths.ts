import { type Query, withQuery } from "../lib/api";

export interface Entry {
  name: string;
  kind: "file" | "folder" | "special" | "broken";
  size: number;
  modified?: string;
  mode?: string;
  link?: string;
}

export interface Listing {
  path: string;
  entries: Entry[];
  total: number;
  hidden: number;
  most_upload: number;
}

/** Is the address of a route about a path, which is relative to the home. */
export const about = (route: "files" | "entry" | "file" | "folder" | "rename" | "text", path: string, more: Query = {}) =>
  withQuery(`/api/my/${route}`, { path, ...more });

export const folderPage = (path: string) => withQuery("/files", { path: path || undefined });

export const editPage = (path: string) => withQuery("/files/edit", { path });

export function join(folder: string, rest: string): string {
  const parts: string[] = [];
  for (const part of `${folder}/${rest}`.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

export const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const isWithin = (path: string, folder: string) => `${path}/`.startsWith(`${folder}/`);

/** Spells out what would be invisible in a name, or turn it round, and the bytes that are not UTF-8. */
export const shown = (name: string) =>
  name.replace(/[\p{Cc}\p{Bidi_Control}\uef80-\uefff]/gu, (odd) => {
    const code = odd.charCodeAt(0).toString(16).replace(/^ef/, "").padStart(2, "0");
    return odd === "\n" ? "\\n" : `\\${code.length === 2 ? "x" : "u"}${code}`;
  });
