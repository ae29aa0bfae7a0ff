import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Field, type Values } from "../ui/controls";
import type { Column } from "../ui/table";

export const words = (text = "") => text.split(/[\s,]+/).filter(Boolean);

/** Lets long text, such as a node set, break anywhere. */
export const wrapped = (text: ComponentChildren) => <span class="admin-wrap">{text}</span>;

export const actionsColumn = <Row,>(cell: Column<Row>["cell"]): Column<Row> => ({
  title: "Actions",
  heading: "",
  end: true,
  cell,
});

export function Filter({ label, onInput }: { label: string; onInput(text: string): void }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder="Filter"
      onInput={(event) => onInput(event.currentTarget.value.trim().toLowerCase())}
    />
  );
}

interface TextProps {
  label: string;
  name: string;
  hint?: string;
  value?: string;
  required?: boolean;
}

export function Text({ label, name, hint, value, required }: TextProps) {
  return (
    <Field label={label} hint={hint}>
      <input name={name} defaultValue={value} required={required} autocapitalize="none" autocomplete="off" spellcheck={false} />
    </Field>
  );
}

export const NodeSet = (props: Partial<TextProps>) => (
  <Text label="Nodes" name="nodes" hint="A set such as n[01-64], a role such as @compute, or @all." required {...props} />
);

export function Check({ name, checked, children }: { name: string; checked?: boolean; children: string }) {
  return (
    <label class="admin-check">
      <input type="checkbox" name={name} value="true" defaultChecked={checked} />
      {children}
    </label>
  );
}

/** Returns the values that a form has changed, so that the file keeps its own words for the rest. */
export const differing = (values: Values, before: Values) =>
  Object.fromEntries(Object.entries(values).filter(([key, text]) => text.trim() !== (before[key] ?? "")));

/** Lets rows be ticked. Only those that are listed now count as chosen. */
export function useTicks<Row>(rows: Row[], keyOf: (row: Row) => string, plural: string) {
  const [ticked, setTicked] = useState(new Set<string>());
  const chosen = rows.map(keyOf).filter((key) => ticked.has(key));
  const all = chosen.length > 0 && chosen.length === rows.length;
  const flip = (key: string) => setTicked(new Set(ticked.has(key) ? chosen.filter((other) => other !== key) : [...chosen, key]));
  const column: Column<Row> = {
    title: "Chosen",
    heading: (
      <input
        type="checkbox"
        class="admin-tick"
        aria-label={`Choose all ${rows.length} ${plural}`}
        checked={all}
        onChange={() => setTicked(new Set(all ? [] : rows.map(keyOf)))}
      />
    ),
    cell: (row) => (
      <input
        type="checkbox"
        aria-label={`Choose ${keyOf(row)}`}
        checked={ticked.has(keyOf(row))}
        onChange={() => flip(keyOf(row))}
      />
    ),
  };
  return { chosen, column, clear: () => setTicked(new Set()) };
}
