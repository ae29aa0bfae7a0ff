import { duration } from "../lib/format";

export interface Needs {
  queue?: string;
  cores?: number;
  nodes?: number;
  memory?: string;
  gpus?: number;
  time?: string;
  account?: string;
}

export interface Request extends Needs {
  project?: string;
  script?: string;
  application?: string;
  args?: string[];
  parameters?: Record<string, string>;
  name?: string;
}

export interface Parameter {
  name: string;
  type: "text" | "number" | "choice" | "file";
  label: string;
  help?: string;
  default?: string;
  optional?: boolean;
  choices?: string[];
  min?: string;
  max?: string;
  whole?: boolean;
}

export interface Application {
  name: string;
  title: string;
  description?: string;
  interactive?: string;
  parameters: Parameter[];
  defaults: Needs;
}

/** What the member's desk knows of a job, which is all but its state. */
export interface JobRecord {
  id: string;
  name: string;
  submitted: string;
  /** Is missing where only the file of the history knows the job. */
  folder?: string;
  /** The folder by its way from the home, if that is known. */
  path?: string;
  output?: string;
  errors?: string;
  interactive?: boolean;
  request?: Request;
}

export interface Job extends JobRecord {
  state: string;
  live: boolean;
  why?: string;
  reason?: string;
  queue?: string;
  nodes?: string;
  cpus?: number;
  start?: string;
  end?: string;
  account?: string;
  limit?: string;
  resources?: string;
  script?: string;
  exit_code?: number;
  signal?: number;
}

export interface Queue {
  queue: string;
  default: boolean;
  state: string;
  limit: string;
}

export interface Listing {
  slurm: "up" | "down" | "absent";
  trouble?: string;
  as_of?: string;
  age: number;
  no_history?: string;
  queues: Queue[];
  jobs: Job[];
  more: number;
}

export const pollEvery = 2000;

export const byNumber = new Intl.Collator("en", { numeric: true });

/** Is the id of the array that a task is part of. */
export const family = (id: string) => id.replace(/[_+].*/, "");

/** The tasks of an array that wait have no page but the array's. */
export const pageOf = (id: string) => `/jobs/${encodeURIComponent(id.includes("[") ? family(id) : id)}`;

/** Stands for a job that Slurm's last answer lacks: one that is newer than that, or that Slurm has forgotten. */
export function fromRecord(record: JobRecord, listing?: Listing): Job {
  // Slurm's times have no fractions of a second.
  const isNew = listing?.as_of !== undefined && Date.parse(record.submitted) + 2000 > Date.parse(listing.as_of);
  const why = listing?.slurm === "down" ? undefined : "Slurm has forgotten it, and has not said how it ended.";
  return isNew ? { ...record, state: "SUBMITTED", live: true } : { ...record, state: "UNKNOWN", live: false, why };
}

/** Is how long it has run, in seconds, by the head's clock. */
export function ranFor(job: Job, asOf?: string): number | undefined {
  const until = job.live ? asOf : job.end;
  if (job.start && until && job.state !== "PENDING") return (Date.parse(until) - Date.parse(job.start)) / 1000;
}

/** Says a time limit of Slurm's, such as 1-12:00:00, in words. One that is no time gives nothing. */
export function limitText(limit = ""): string | undefined {
  const parts = /^(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$/.exec(limit);
  if (parts) return duration([86400, 3600, 60, 1].reduce((sum, unit, at) => sum + unit * Number(parts[at + 1] ?? 0), 0));
}
