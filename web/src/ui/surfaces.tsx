import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

interface PageProps {
  title: string;
  /** The page above this one. */
  under?: { href: string; title: string };
  /** Stands beside the title. */
  status?: ComponentChildren;
  actions?: ComponentChildren;
  /** Makes it just as high as the window, for children that scroll by themselves. */
  fill?: boolean;
  children: ComponentChildren;
}

export function Page({ title, under, status, actions, fill, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Huddle`;
  }, [title]);
  return (
    <div class={fill ? "page stack fill" : "page stack"}>
      <header class="row">
        <div class="row grow">
          {under && (
            <span class="muted">
              <a href={under.href}>{under.title}</a> /
            </span>
          )}
          <h1>{title}</h1>
          {status}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title?: string;
  actions?: ComponentChildren;
  /** Leaves no margin, for a table. */
  flush?: boolean;
  children: ComponentChildren;
}

export function Card({ title, actions, flush, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      {(title || actions) && (
        <header class="row">
          {title && <h2>{title}</h2>}
          {actions}
        </header>
      )}
      {flush ? children : <div class="body stack">{children}</div>}
    </section>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}
