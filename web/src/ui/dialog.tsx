import { type ComponentChildren, render } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../lib/load";
import { Button, Form, type Values } from "./controls";
import { Problem } from "./states";

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose(): void;
  children: ComponentChildren;
}

/** Is open for as long as it is drawn. A `<footer class="row">` holds its buttons. */
export function Dialog({ title, wide, onClose, children }: DialogProps) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const before = document.activeElement;
    element.current?.showModal();
    return () => void setTimeout(() => document.activeElement === document.body && (before as HTMLElement | null)?.focus());
  }, []);
  return (
    <dialog ref={element} class={wide ? "wide" : undefined} aria-labelledby={id} onClose={onClose}>
      <div class="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

interface FormDialogProps extends DialogProps {
  /** What the button that submits says. */
  verb: string;
  danger?: boolean;
  /** If this throws, the dialog stays and shows why. */
  onSubmit(values: Values): Promise<unknown>;
}

export function FormDialog({ verb, danger, onSubmit, children, ...dialog }: FormDialogProps) {
  const submit = useAction((values: Values) => onSubmit(values).then(dialog.onClose), "inline");
  return (
    <Dialog {...dialog}>
      <Form onSubmit={submit.run}>
        {children}
        <Problem error={submit.error} />
        <footer class="row">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button type="submit" kind={danger ? "danger" : "primary"} busy={submit.busy}>
            {verb}
          </Button>
        </footer>
      </Form>
    </Dialog>
  );
}

/** Asks before something that cannot be undone. */
export function confirm(title: string, text: ComponentChildren, verb: string): Promise<boolean> {
  const host = document.body.appendChild(document.createElement("div"));
  return new Promise<boolean>((answer) =>
    render(
      <FormDialog title={title} verb={verb} danger onSubmit={async () => answer(true)} onClose={() => answer(false)}>
        <div>{text}</div>
      </FormDialog>,
      host,
    ),
  ).finally(() => {
    render(null, host);
    host.remove();
  });
}
