/** An error whose message is meant for the user. Its status is 0 if the head gave no answer. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export type Query = Record<string, string | number | boolean | undefined>;

/** Adds a query to a path, and leaves out what is undefined. */
export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Is fetch that throws an ApiError for every failure. */
export async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(path, init).catch((error: unknown) => {
    throw init?.signal?.aborted ? error : new ApiError("The head does not answer. Check your connection.", 0);
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  const body: { error?: string } = await response.json().catch(() => ({}));
  throw new ApiError(body.error ?? `The head answered with status ${response.status}.`, response.status);
}

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

const withBody = (method: Method, body: unknown, signal?: AbortSignal): RequestInit =>
  body === undefined
    ? { method, signal }
    : { method, signal, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };

export const get = <T>(path: string, signal?: AbortSignal) => send<T>("GET", path, undefined, signal);

export async function send<T = unknown>(method: Method, path: string, body?: unknown, signal?: AbortSignal): Promise<T> {
  return (await request(path, withBody(method, body, signal))).json();
}

/** Gives each line of a long answer as it comes, and throws if the last is nothing but an error. */
export async function* lines<T extends object>(method: Method, path: string, body?: unknown, signal?: AbortSignal) {
  const response = await request(path, withBody(method, body, signal));
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    const whole = (rest + part.value).split("\n");
    rest = whole.pop() ?? "";
    for (const text of whole) {
      const line: T = JSON.parse(text);
      if ("error" in line && Object.keys(line).length === 1) throw new ApiError(String(line.error), 422);
      yield line;
    }
  }
}

export function socket(path: string): WebSocket {
  const opened = new WebSocket(location.origin.replace(/^http/, "ws") + path);
  opened.binaryType = "arraybuffer";
  return opened;
}
