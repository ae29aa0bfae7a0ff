import { useCallback, useEffect, useState } from "preact/hooks";
import { toast } from "../ui/toast";
import { type ApiError, get, messageOf } from "./api";

export interface Load<T> {
  /** The last answer, which stays when a later try fails. */
  data?: T;
  /** When that came, as Date.now() counts. */
  at?: number;
  error?: ApiError;
  reload(): void;
}

const patience = 20_000;

/** Gets a path, and again every so many milliseconds while the page is seen. */
export function useLoad<T>(path: string | undefined, every?: number): Load<T> {
  const [state, setState] = useState<Omit<Load<T>, "reload"> & { path?: string }>({});
  const [round, setRound] = useState(0);
  const reload = useCallback(() => setRound((last) => last + 1), []);
  useEffect(() => {
    if (path === undefined) return;
    const left = new AbortController();
    let timer = 0;
    const failed = (error: ApiError) => setState((last) => ({ ...(last.path === path ? last : { path }), error }));
    const load = async () => {
      // A head that hangs must not leave old data looking fresh.
      const late = setTimeout(() => failed(Object.assign(new Error("The head is slow to answer."), { status: 0 })), patience);
      left.signal.onabort = () => clearTimeout(late);
      try {
        const data = await get<T>(path, left.signal);
        setState({ path, data, at: Date.now() });
      } catch (error) {
        if (!left.signal.aborted) failed(error as ApiError);
      }
      clearTimeout(late);
      if (every && !left.signal.aborted) timer = setTimeout(() => document.hidden || load(), every);
    };
    load();
    if (every) document.addEventListener("visibilitychange", () => document.hidden || reload(), { signal: left.signal });
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [path, every, round, reload]);
  return { ...(state.path === path ? state : {}), reload };
}

export interface Action<Args extends unknown[]> {
  run(...args: Args): Promise<void>;
  busy: boolean;
  error?: string;
}

/** Tracks work that the user asks for. Its error is shown as a toast, unless the caller shows it. */
export function useAction<Args extends unknown[]>(work: (...args: Args) => Promise<unknown>, shows?: "inline"): Action<Args> {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const run = async (...args: Args) => {
    setState({ busy: true });
    try {
      await work(...args);
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
      if (!shows) toast(messageOf(error), "bad");
    }
  };
  return { ...state, run };
}

/** Is the time, and draws anew as that passes. */
export function useNow(every = 1000): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), every);
    return () => clearInterval(timer);
  }, [every]);
  return now;
}
