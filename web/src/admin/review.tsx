import { ApiError, send } from "../lib/api";
import { plural, sentence } from "../lib/format";
import { useAction } from "../lib/load";
import { Store, useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import { Notice, Problem } from "../ui/states";
import { type Diff, DiffView, type Effects, EffectsView } from "./effects";
import { showTask, type Task } from "./task";

interface Plan {
  plan: string;
  title: string;
  nodes?: string;
  count?: number;
  destroys: boolean;
  diffs: Diff[];
  effects?: Effects;
  notes: string[];
}

interface Reviewed {
  plan: Plan;
  verb: string;
  again(): Promise<Plan>;
  answer(confirmed: boolean): void;
}

const reviewed = new Store<Reviewed | undefined>(undefined);

/** Shows what a request would do, and says whether the user went ahead. Its task is then shown. */
export async function propose(path: string, body: unknown, verb: string): Promise<boolean> {
  const again = () => send<Plan>("POST", `/api/admin/${path}`, body);
  const page = location.pathname;
  const plan = await again();
  if (location.pathname !== page) return false;
  return new Promise<boolean>((answer) => reviewed.set({ plan, verb, again, answer })).finally(() => reviewed.set(undefined));
}

/** Is propose for a FormDialog, which stays as it was filled in if the user goes back. */
export async function proposeForm(path: string, body: unknown, verb: string) {
  if (!(await propose(path, body, verb))) throw new ApiError("", 0);
}

export const dropReview = () => reviewed.value?.answer(false);

export function Review() {
  const now = useStore(reviewed);
  return now ? <ReviewDialog key={now.plan.plan} {...now} /> : null;
}

function ReviewDialog(review: Reviewed) {
  const { plan, verb, again, answer } = review;
  const confirm = useAction(async () => {
    const task = await send<Task>("POST", `/api/admin/plans/${plan.plan}`).catch((error: ApiError) => {
      throw error.status ? error : new Error(`${error.message} This may have begun: look under Tasks before you try again.`);
    });
    answer(true);
    setTimeout(() => showTask(task.task)); // after the form under it has closed
  }, "inline");
  const renew = useAction(async () => reviewed.set({ ...review, plan: await again() }), "inline");
  return (
    <Dialog title={`${plan.title}?`} wide={plan.diffs.length > 0} onClose={() => answer(false)}>
      {plan.nodes && (
        <p class="admin-wrap">
          {plural(plan.count ?? 0, "node")}: <code>{plan.nodes}</code>
        </p>
      )}
      {plan.notes.length > 0 && <Notice tone={plan.destroys ? "warn" : "info"}>{plan.notes.map(sentence).join("\n")}</Notice>}
      {(plan.diffs.length > 0 || plan.effects) && (
        <div class="stack admin-scroll admin-framed">
          {plan.diffs.map((diff) => (
            <DiffView key={diff.file} title={diff.file} diff={diff.diff} />
          ))}
          {plan.effects && <EffectsView effects={plan.effects} />}
        </div>
      )}
      <Problem error={renew.error ?? confirm.error} />
      <footer class="row">
        <Button onClick={() => answer(false)}>Back</Button>
        {confirm.error ? (
          <Button kind="primary" busy={renew.busy} onClick={renew.run}>
            Review again
          </Button>
        ) : (
          <Button kind={plan.destroys ? "danger" : "primary"} busy={confirm.busy} onClick={confirm.run}>
            {verb}
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
