import { Copy, LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { usePlace } from "../lib/router";
import { toast } from "./toast";

interface ButtonProps {
  kind?: "primary" | "danger" | "quiet";
  small?: boolean;
  icon?: LucideIcon;
  /** Names a button that shows only its icon. */
  label?: string;
  /** Makes it a link. */
  href?: string;
  target?: string;
  type?: "submit";
  busy?: boolean;
  disabled?: boolean;
  onClick?(): void;
  children?: ComponentChildren;
}

export function Button({ kind, small, icon: Icon, label, href, target, type, busy, disabled, onClick, children }: ButtonProps) {
  const shared = {
    class: ["button", kind, small && "small", !children && "icon-only"].filter(Boolean).join(" "),
    title: label,
    "aria-label": label,
    onClick: () => onClick?.(),
  };
  const picture = busy ? <LoaderCircle size={15} class="spin" /> : Icon && <Icon size={15} />;
  return href === undefined ? (
    <button {...shared} type={type ?? "button"} disabled={disabled || busy}>
      {picture}
      {children}
    </button>
  ) : (
    <a {...shared} href={href} target={target} rel="noreferrer">
      {picture}
      {children}
    </a>
  );
}

/** Labels the control inside it. */
export function Field({ label, hint, children }: { label: string; hint?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div class="field">
      {/* biome-ignore lint/a11y/noLabelWithoutControl: the children are the control */}
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export type Values = Record<string, string>;

/** A form that gives its named controls' values, and stays on the page. */
export function Form({ onSubmit, children }: { onSubmit(values: Values): void; children: ComponentChildren }) {
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(Object.fromEntries(new FormData(event.currentTarget)) as Values);
      }}
    >
      {children}
    </form>
  );
}

interface TabsProps<Name extends string> {
  label: string;
  names: readonly Name[];
  chosen: Name;
  onChoose(name: Name): void;
}

/** Tabs within a page. */
export function Tabs<Name extends string>({ label, names, chosen, onChoose }: TabsProps<Name>) {
  const move = (event: KeyboardEvent) => {
    const step = { ArrowLeft: names.length - 1, ArrowRight: 1 }[event.key];
    const next = step && (event.currentTarget as HTMLElement).children[(names.indexOf(chosen) + step) % names.length];
    if (next instanceof HTMLElement) {
      next.focus();
      next.click();
    }
  };
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={move}>
      {names.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === chosen}
          tabIndex={name === chosen ? 0 : -1}
          onClick={() => onChoose(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

/** Tabs that are pages. */
export function LinkTabs({ label, links }: { label: string; links: { href: string; title: string }[] }) {
  const here = usePlace().pathname;
  return (
    <nav class="tabs" aria-label={label}>
      {links.map(({ href, title }) => (
        <a key={href} href={href} aria-current={`${here}/`.startsWith(`${href}/`) ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

export function Copyable({ text }: { text: string }) {
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => toast("Copied."),
      () => toast("The browser did not allow copying. Select the text instead.", "warn"),
    );
  return (
    <div class="copyable">
      <pre class="grow">{text}</pre>
      <Button kind="quiet" icon={Copy} label="Copy" onClick={copy} />
    </div>
  );
}
