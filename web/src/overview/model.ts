import { useRef } from "preact/hooks";
import { bytes, duration } from "../lib/format";
import type { Load } from "../lib/load";
import type { Tone } from "../ui/surfaces";

export type State = "up" | "down" | "unseen" | "booting" | "stale" | "drained" | "slurm_down";

/** In the order of the legend. */
export const states: Record<State, { title: string; tone: Tone; means: string }> = {
  up: { title: "Up", tone: "good", means: "The head is logged in to it." },
  down: { title: "Down", tone: "bad", means: "The head has lost its login to this node." },
  slurm_down: { title: "Down in Slurm", tone: "warn", means: "It runs, but Slurm has it as down or not responding." },
  drained: { title: "Drained", tone: "warn", means: "Slurm gives it no new jobs until it is resumed." },
  stale: { title: "Stale", tone: "warn", means: "The head is logged in, but has no recent sample." },
  booting: { title: "Booting", tone: "info", means: "It has begun to boot, and is not ready yet." },
  unseen: { title: "Never seen", tone: "plain", means: "The head has not heard from this node yet." },
};

export const allStates = Object.keys(states) as State[];

export interface Brief {
  node: string;
  role?: string;
  state: State;
  slurm?: string;
  note?: string;
  alarms?: string[];
  gauges: Record<string, number | undefined>;
}

export interface Total {
  gauge: string;
  unit: string;
  nodes: number;
  sum: number;
  mean: number;
  max: number;
}

export interface Alarm {
  id: number;
  rule: string;
  when: string;
  state: string;
  nodes: string;
  count: number;
  since: string;
  no_data?: string;
}

export interface Word {
  state: "up" | "absent" | "down" | "silent";
  time?: string;
  error?: string;
}

export interface Use {
  cpus: number;
  used_cpus: number;
  closed_cpus: number;
  running: number;
  waiting: number;
}

export interface Job {
  id: string;
  name?: string;
  user?: string;
  queue: string;
  state: string;
  reason?: string;
  cpus: number;
  since?: string;
}

export interface Batch extends Word, Use {
  queues: (Use & { queue: string; state: string })[];
  jobs: Job[];
}

export interface Overview {
  time: string;
  monitored: boolean;
  nodes: number;
  states: Partial<Record<State, number>>;
  gauges: Total[];
  slurm: Batch;
  alarms: Alarm[];
  alarms_error?: string;
}

export interface Reading {
  gauge: string;
  item?: string;
  value: number;
}

export interface Node {
  time: string;
  node: string;
  role?: string;
  mac?: string;
  address?: string;
  stage: string;
  since?: string;
  image?: string;
  version?: number;
  trouble?: string;
  stale?: string;
  reboot?: string[];
  state: State;
  sample?: { time: string; gauges: Reading[] | null; troubles?: string[] };
  no_sample?: string;
  units: Record<string, string>;
  slurm: Word & { node?: { state: string; reason?: string; queues: string[]; cpus: number; used_cpus: number }; jobs: Job[] };
  alarms: Alarm[];
}

/** How often the pages ask again, which is how often nodes are sampled by default. */
export const every = 5000;

export const nodePath = (node: string) => `/nodes/${encodeURIComponent(node)}`;

const titles: Record<string, string> = {
  cpu_used: "CPU",
  cpu_iowait: "I/O wait",
  memory_used: "Memory",
  swap_used: "Swap",
  memory_corrected: "Corrected memory errors",
  pressure_cpu: "CPU pressure",
  pressure_memory: "Memory pressure",
  pressure_io: "I/O pressure",
  disk_used: "Disk space",
  net_received: "Network in",
  net_sent: "Network out",
  net_errors: "Network errors",
  ib_received: "InfiniBand in",
  ib_sent: "InfiniBand out",
  ib_errors: "InfiniBand errors",
  gpu_used: "GPU",
  gpu_memory_used: "GPU memory",
};

export const titleOf = (gauge: string) =>
  titles[gauge] ?? gauge.replace(/^gpu|^./, (start) => start.toUpperCase()).replaceAll("_", " ");

const digits = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });

export function inUnit(value: number, unit: string): string {
  if (unit === "B/s") return `${bytes(value)}/s`;
  if (unit === "s") return duration(value);
  if (unit === "%") return `${value > 0 && value < 9.95 ? value.toFixed(1) : Math.round(value)}%`;
  const text = value >= 1000 ? Math.round(value).toLocaleString() : digits.format(value);
  return unit === "" || unit === "/s" ? text + unit : `${text} ${unit}`;
}

/** Goes by the head's clock alone, since the browser's may be wrong. */
export const between = (from: string, to: string) => duration((Date.parse(to) - Date.parse(from)) / 1000);

/** Keeps the last answer, and what it was asked with, while another question is open. */
export function useKept<T, Asked>(load: Load<T>, asked: Asked): Load<{ answer: T; asked: Asked }> {
  const kept = useRef<{ data?: { answer: T; asked: Asked }; at?: number }>({});
  const last = kept.current.data;
  if (load.data && (load.data !== last?.answer || asked !== last.asked))
    kept.current = { data: { answer: load.data, asked }, at: load.at };
  return { error: load.error, reload: load.reload, ...kept.current };
}
