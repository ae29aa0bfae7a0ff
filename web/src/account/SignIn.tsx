import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { send } from "../lib/api";
import { useAction } from "../lib/load";
import { Button, Field, Form, type Values } from "../ui/controls";
import { Loading, Problem } from "../ui/states";
import { Card } from "../ui/surfaces";
import { NewPassword, newPassword } from "./NewPassword";

function Door({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <main class="door">
      <Card>
        <img src="/icon.svg" alt="" width="36" height="36" />
        <h1>{title}</h1>
        {children}
      </Card>
    </main>
  );
}

/** Shows why nobody is signed in if that is not the usual reason, as with a sign-on proxy that is set up wrongly. */
export function SignIn({ why }: { why: string }) {
  const signIn = useAction((values: Values) => send("POST", "/api/sign-in", values).then(() => location.reload()), "inline");
  return (
    <Door title="Sign in to Huddle">
      <Form onSubmit={signIn.run}>
        <Field label="Name">
          <input name="name" autocomplete="username" autocapitalize="none" required />
        </Field>
        <Field label="Password">
          <input name="password" type="password" autocomplete="current-password" required />
        </Field>
        <Problem error={signIn.error ?? (why === "you are not signed in" ? undefined : why)} />
        <Button type="submit" kind="primary" busy={signIn.busy}>
          Sign in
        </Button>
      </Form>
      <p class="muted">No account, or no password? Ask an admin for a link. For a demo, open the link that it printed.</p>
    </Door>
  );
}

interface Link {
  kind: "first" | "password" | "demo";
  name?: string;
}

/** Takes up a link that serve or an admin has made. */
export function UseLink({ secret }: { secret: string }) {
  const [link, setLink] = useState<Link>();
  const enter = (values: Values) => send("POST", "/api/link/use", { secret, ...values }).then(() => location.replace("/"));
  const use = useAction(async (values: Values) => enter({ name: values.name ?? "", password: newPassword(values) }), "inline");
  const check = useAction(async () => {
    const found = await send<Link>("POST", "/api/link/check", { secret });
    if (found.kind === "demo") await enter({});
    else setLink(found);
  }, "inline");
  useEffect(() => void check.run(), [secret]);
  if (check.error) {
    return (
      <Door title="This link does not work">
        <Problem error={check.error} />
        <Button href="/">Go to the sign-in</Button>
      </Door>
    );
  }
  if (!link) return <Loading />;
  const first = link.kind === "first";
  return (
    <Door title={first ? "Make the first admin" : "Choose your password"}>
      <Form onSubmit={use.run}>
        <Field label="Name" hint={first && "This is an account of the console, apart from the system's."}>
          <input name="name" autocomplete="username" autocapitalize="none" defaultValue={link.name} readOnly={!first} required />
        </Field>
        <NewPassword />
        <Problem error={use.error} />
        <Button type="submit" kind="primary" busy={use.busy}>
          Save and sign in
        </Button>
      </Form>
    </Door>
  );
}
