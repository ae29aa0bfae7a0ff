import { ApiError, get, messageOf, send } from "../lib/api";
import { bytes, plural } from "../lib/format";
import { me, signedIn } from "../lib/me";
import { Store } from "../lib/store";
import { toast } from "../ui/toast";
import { filesChanged } from "./changes";
import { about, type Entry, join, type Listing } from "./paths";

export interface Upload {
  path: string;
  file: File;
  /** Whoever signs in next must neither see it nor receive it. */
  account: string;
  state: "waiting" | "sending" | "taken" | "failed";
  sent: number;
  replace?: boolean;
  error?: string;
  abort?(): void;
}

/** Those that are not done. They go on while the user looks at other pages. */
const undone = new Set<Upload>();
const waiting = new Set<Upload>();

/** Follows them a few times a second, since a folder may have thousands of small files. */
export const uploads = new Store<Upload[]>([]);

const atOnce = 3;
let [sending, arrived, timer] = [0, 0, 0];

const isUnderWay = () => waiting.size + sending > 0;

function show() {
  clearTimeout(timer);
  timer = 0;
  uploads.set([...undone]);
}

function showSoon() {
  timer ||= setTimeout(show, 250);
}

function advance() {
  for (const each of waiting) {
    if (sending === atOnce) break;
    waiting.delete(each);
    if (each.account === signedIn.value?.name) carry(each);
    else undone.delete(each);
  }
  if (isUnderWay()) return showSoon();
  show();
  if (arrived === 0) return;
  if (undone.size === 0) toast(`Uploaded ${plural(arrived, "file")}.`);
  arrived = 0;
  filesChanged();
}

function enqueue(some: Upload[]) {
  for (const each of some) for (const set of [undone, waiting]) set.add(each);
  advance();
  show();
}

export function cancel(some: Upload[]) {
  for (const each of some) for (const set of [undone, waiting]) set.delete(each);
  for (const each of some) each.abort?.();
  show();
}

export function retry(some: Upload[]) {
  enqueue(some.map((each) => Object.assign(each, { replace: each.state === "taken", state: "waiting", sent: 0 })));
}

async function carry(upload: Upload) {
  upload.state = "sending";
  sending++;
  try {
    // A browser does not show a refusal that comes while it is still sending, so ask first.
    const there = !upload.replace && (await get<Entry>(about("entry", upload.path)).catch(() => undefined));
    if (there) throw new ApiError("taken", 409);
    if (!undone.has(upload)) return;
    await put(upload);
    arrived++;
    undone.delete(upload);
  } catch (error) {
    upload.state = error instanceof ApiError && error.status === 409 ? "taken" : "failed";
    upload.error = messageOf(error);
  } finally {
    sending--;
    advance();
  }
}

// fetch does not tell how much it has sent.
function put(upload: Upload) {
  return new Promise<void>((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("PUT", about("file", upload.path, { parents: true, replace: upload.replace }));
    call.responseType = "json";
    call.upload.onprogress = (event) => {
      upload.sent = event.loaded;
      showSoon();
    };
    call.onloadend = () => {
      const why = call.response?.error ?? "The upload broke off. Check your connection and your disk quota.";
      if (call.status === 200) resolve();
      else reject(new ApiError(why, call.status));
    };
    upload.abort = () => call.abort();
    call.send(upload.file);
  });
}

/** Takes files, each with its path from the folder. */
export async function upload(folder: string, files: [string, File][]) {
  const account = me().name;
  const most = (await get<Listing>(about("files", folder, { limit: 0 }))).most_upload;
  const tooLarge = files.filter(([, file]) => file.size > most).map(([name]) => name);
  if (tooLarge.length > 0) {
    const which = tooLarge.length > 3 ? plural(tooLarge.length, "file") : tooLarge.join(", ");
    toast(`Not uploaded: ${which}. The limit is ${bytes(most)} a file; copy larger ones with scp or rsync.`, "bad");
  }
  const added = files
    .filter(([, file]) => file.size <= most)
    .map(([name, file]): Upload => ({ path: join(folder, name), file, account, state: "waiting", sent: 0 }));
  enqueue(added);
}

/** Takes what was dropped, with all that its folders hold. */
export async function uploadDropped(folder: string, dropped: DataTransfer) {
  const files: [string, File][] = [];
  const gather = async (entry: FileSystemEntry) => {
    if (entry.isFile) {
      files.push([entry.fullPath.slice(1), await new Promise<File>((...ends) => (entry as FileSystemFileEntry).file(...ends))]);
      return;
    }
    await send("POST", about("folder", join(folder, entry.fullPath), { parents: true }));
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const next = () => new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    for (let some = await next(); some.length > 0; some = await next()) for (const inner of some) await gather(inner);
  };
  // The items are gone once the event is over.
  for (const item of [...dropped.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile())) {
    if (item instanceof File) files.push([item.name, item]);
    else if (item) await gather(item);
  }
  filesChanged();
  await upload(folder, files);
}

addEventListener("beforeunload", (event) => isUnderWay() && event.preventDefault());
