import { CircleAlert, CircleCheck, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { ago, sentence } from "../lib/format";
import { type Load, useNow } from "../lib/load";
import { Button } from "./controls";
import type { Tone } from "./surfaces";

const icons = { good: CircleCheck, warn: TriangleAlert, bad: CircleAlert, info: Info, plain: Info };

export function Notice({
  tone = "info",
  action,
  children,
}: {
  tone?: Tone;
  action?: ComponentChildren;
  children: ComponentChildren;
}) {
  const Icon = icons[tone];
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon size={16} />
      <div class="grow">{children}</div>
      {action}
    </div>
  );
}

/** Shows an error of the API, if there is one. */
export const Problem = ({ error }: { error?: string }) => (error ? <Notice tone="bad">{sentence(error)}</Notice> : null);

/** Stands where there is nothing yet. Its children say what to do. */
export function Empty({ icon: Icon, title, children }: { icon?: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      {Icon && <Icon size={28} strokeWidth={1.5} />}
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Loading() {
  return (
    <div class="empty loading" role="status">
      <LoaderCircle size={20} class="spin" />
      Loading…
    </div>
  );
}

function Outdated({ error, at }: { error: string; at: number }) {
  return (
    <Notice tone="warn">
      {sentence(error)} This is from {ago(at, useNow())}.
    </Notice>
  );
}

/** Draws what was loaded. After a failure it keeps that, grey and with its age. */
export function Loaded<T>({ load, children }: { load: Load<T>; children(data: T): ComponentChildren }) {
  const { data, error, at = 0, reload } = load;
  if (data === undefined && !error) return <Loading />;
  if (data === undefined) {
    return (
      <Empty icon={CircleAlert} title="This could not be loaded">
        <p role="alert">{sentence(error?.message ?? "")}</p>
        <Button onClick={reload}>Try again</Button>
      </Empty>
    );
  }
  return (
    <>
      {error && <Outdated error={error.message} at={at} />}
      <div class={error ? "stack stale" : "stack"}>{children(data)}</div>
    </>
  );
}
