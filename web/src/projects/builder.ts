import type { Remark } from "../editor/file";
import type { Session } from "../editor/session";
import { filesChanged } from "../files/changes";
import { lines, messageOf } from "../lib/api";
import { Store } from "../lib/store";

export interface Line {
  output: string;
  problem?: Remark;
}

interface Result {
  ok: boolean;
  seconds: number;
  advice?: string;
}

export interface Build {
  state: "running" | "built" | "failed" | "cancelled";
  target: string;
  lines: Line[];
  seconds?: number;
  /** What to install, or what kept make from an answer. */
  advice?: string;
}

export const problemsOf = (build: Build) => build.lines.flatMap((line) => line.problem ?? []);

/** Runs make for one project, one build after another. */
export class Builder {
  readonly last = new Store<Build | undefined>(undefined);
  private queue: Promise<unknown> = Promise.resolve();
  private stop = new AbortController();

  constructor(
    private address: string,
    private session: Session,
  ) {}

  run(target = ""): Promise<boolean> {
    const { signal } = this.stop;
    const done = this.queue.then(async () => !signal.aborted && (await this.session.saveAll()) && this.make(target, signal));
    this.queue = done;
    return done;
  }

  /** Ends the build and those that wait. */
  cancel = () => {
    this.stop.abort();
    this.stop = new AbortController();
  };

  private async make(target: string, signal: AbortSignal): Promise<boolean> {
    const build: Build = { state: "running", target, lines: [] };
    let timer = 0;
    const show = () => {
      clearTimeout(timer);
      timer = 0;
      this.last.set({ ...build });
    };
    show();
    let result: Result = { ok: false, seconds: 0, advice: "The build broke off before its end." };
    try {
      for await (const event of lines<Line | { result: Result }>("POST", `${this.address}/build`, { target }, signal)) {
        if ("result" in event) result = event.result;
        else build.lines.push(event);
        timer ||= setTimeout(show, 100);
      }
    } catch (error) {
      result.advice = signal.aborted ? undefined : messageOf(error);
    }
    build.state = result.ok ? "built" : signal.aborted ? "cancelled" : "failed";
    Object.assign(build, { seconds: result.seconds, advice: result.advice });
    show();
    this.session.mark(problemsOf(build));
    filesChanged();
    return result.ok;
  }
}
