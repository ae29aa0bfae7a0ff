import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { useAction } from "../lib/load";
import { me } from "../lib/me";
import { Button, Field, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Text } from "./parts";
import { propose, proposeForm } from "./review";

const switches = { shutdown: "Shut down", on: "Power on", off: "Power off", cycle: "Power cycle" };

export function NodeActions({ nodes, onDone }: { nodes: string[]; onDone(): void }) {
  const [form, setForm] = useState<{ name: "drain" | "reboot"; nodes: string }>();
  const set = nodes.join(",");
  const act = useAction(async (path: string, verb: string, action?: string) => {
    if (await propose(`nodes/${path}`, { nodes: set, action }, verb)) onDone();
  });
  const disabled = nodes.length === 0 || me().demo;
  const close = () => setForm(undefined);
  const drain = ({ reason }: Values) => proposeForm("nodes/drain", { nodes: form?.nodes, reason }, "Drain").then(onDone);
  const reboot = ({ rolling }: Values) =>
    proposeForm("nodes/power", { nodes: form?.nodes, action: "reboot", rolling: Number(rolling) }, "Reboot").then(onDone);
  return (
    <div class="row admin-bar">
      <span class="muted grow admin-roomy" role="status">
        {nodes.length > 0 ? `${count(nodes.length)} chosen` : "None chosen"}
      </span>
      <Button small disabled={disabled} onClick={() => setForm({ name: "drain", nodes: set })}>
        Drain
      </Button>
      <Button small disabled={disabled} onClick={() => act.run("resume", "Resume")}>
        Resume
      </Button>
      <Button small disabled={disabled} onClick={() => setForm({ name: "reboot", nodes: set })}>
        Reboot
      </Button>
      {Object.entries(switches).map(([action, verb]) => (
        <Button key={action} small disabled={disabled} onClick={() => act.run("power", verb, action)}>
          {verb}
        </Button>
      ))}
      {form?.name === "drain" && (
        <FormDialog title="Drain nodes" verb="Review" onSubmit={drain} onClose={close}>
          <Text label="Reason" name="reason" hint="Slurm shows it to users." required />
        </FormDialog>
      )}
      {form?.name === "reboot" && (
        <FormDialog title="Reboot nodes" verb="Review" onSubmit={reboot} onClose={close}>
          <Field label="How" hint="In turns, each node finishes its jobs first, and is checked before the next begins.">
            <select name="rolling">
              {[1, 4, 16, 64].map((n) => (
                <option key={n} value={n}>
                  In turns, {n} at a time
                </option>
              ))}
              <option value={0}>All now, which ends their jobs</option>
            </select>
          </Field>
        </FormDialog>
      )}
    </div>
  );
}
