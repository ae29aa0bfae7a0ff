import { useState } from "preact/hooks";
import { PickFile } from "../files/PickFile";
import { Button, Field, type Values } from "../ui/controls";
import { limitText, type Needs, type Parameter, type Queue } from "./job";

interface FileFieldProps {
  name: string;
  label: string;
  hint?: string;
  first?: string;
  required: boolean;
}

export function FileField({ name, label, hint, first = "", required }: FileFieldProps) {
  const [path, setPath] = useState(first);
  const [picking, setPicking] = useState(false);
  return (
    <div class="jobs-file">
      <Field label={label} hint={hint}>
        <input
          name={name}
          class="mono"
          autocapitalize="none"
          placeholder="a path in your home"
          required={required}
          value={path}
          onInput={(event) => setPath(event.currentTarget.value)}
        />
      </Field>
      <Button onClick={() => setPicking(true)}>Browse</Button>
      {picking && <PickFile title={`Choose: ${label}`} onPick={setPath} onClose={() => setPicking(false)} />}
    </div>
  );
}

export function ParameterField({ parameter: p, first = p.default }: { parameter: Parameter; first?: string }) {
  const shared = { name: `parameter:${p.name}`, required: !p.optional };
  const label = p.optional ? `${p.label} (optional)` : p.label;
  if (p.type === "file") return <FileField {...shared} label={label} hint={p.help} first={first} />;
  return (
    <Field label={label} hint={p.help}>
      {p.type === "choice" ? (
        <Select
          {...shared}
          first={first}
          options={[...(p.optional || !first ? [""] : []), ...(p.choices ?? [])].map((c) => [c, c])}
        />
      ) : p.type === "number" ? (
        <input {...shared} type="number" min={p.min} max={p.max} step={p.whole ? 1 : "any"} defaultValue={first} />
      ) : (
        <input {...shared} defaultValue={first} />
      )}
    </Field>
  );
}

function Select({ first = "", options, ...rest }: { name: string; required?: boolean; first?: string; options: string[][] }) {
  const [chosen, setChosen] = useState(first);
  return (
    <select {...rest} value={chosen} onChange={(event) => setChosen(event.currentTarget.value)}>
      {options.map(([value, title]) => (
        <option key={value} value={value}>
          {title}
        </option>
      ))}
    </select>
  );
}

const queueTitle = ({ queue, limit, state }: Queue) =>
  [queue, limitText(limit) && `up to ${limitText(limit)}`, state !== "up" && "closed"].filter(Boolean).join(", ");

export function NeedsFields({ first, queues, unsaid }: { first: Needs; queues: Queue[]; unsaid: string }) {
  const usual = queues.find((each) => each.default);
  const titles = new Map([["", unsaid === "default" && usual ? `default (${queueTitle(usual)})` : unsaid]]);
  if (first.queue) titles.set(first.queue, first.queue);
  for (const each of queues) titles.set(each.queue, queueTitle(each));
  const input = (name: keyof Needs) => ({ name, defaultValue: first[name]?.toString(), placeholder: unsaid });
  return (
    <div class="jobs-needs">
      <Field label="Queue">
        <Select name="queue" first={first.queue} options={[...titles]} />
      </Field>
      <Field label="Cores" hint="In all, with a task on each">
        <input {...input("cores")} type="number" min={1} />
      </Field>
      <Field label="Nodes">
        <input {...input("nodes")} type="number" min={1} />
      </Field>
      <Field label="Time" hint="Such as 30m, 4h or 2d12h">
        <input {...input("time")} autocapitalize="none" />
      </Field>
      <Field label="Memory" hint="On each node, such as 8g">
        <input {...input("memory")} autocapitalize="none" />
      </Field>
      <Field label="GPUs" hint="On each node">
        <input {...input("gpus")} type="number" min={0} />
      </Field>
      <Field label="Account">
        <input {...input("account")} autocapitalize="none" />
      </Field>
    </div>
  );
}

export const needsOf = ({ queue, cores, nodes, memory, gpus, time, account }: Values): Needs => ({
  queue,
  cores: Number(cores),
  nodes: Number(nodes),
  memory: memory?.trim(),
  gpus: Number(gpus),
  time: time?.trim(),
  account: account?.trim(),
});
