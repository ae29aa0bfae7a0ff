import { KeyRound, LogOut, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { send } from "../lib/api";
import { moment } from "../lib/format";
import { useAction, useLoad } from "../lib/load";
import { me } from "../lib/me";
import { Button, Copyable, Field } from "../ui/controls";
import { confirm, Dialog, FormDialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card, Page } from "../ui/surfaces";
import { Table } from "../ui/table";
import { toast } from "../ui/toast";
import { NewPassword, newPassword } from "./NewPassword";

export default function AccountPage() {
  const { name, role, user, vouched, demo } = me();
  const [changing, setChanging] = useState(false);
  const signOut = useAction(() => send("POST", "/api/sign-out").then(() => location.replace("/")));
  const actions = !vouched && (
    <>
      {!demo && <Button onClick={() => setChanging(true)}>Change password</Button>}
      <Button icon={LogOut} busy={signOut.busy} onClick={signOut.run}>
        Sign out
      </Button>
    </>
  );
  return (
    <Page title={name} status={<Badge>{role}</Badge>} actions={actions}>
      {user && (
        <p class="muted">
          Your files, terminals and jobs belong to the system account <code>{user}</code>.
        </p>
      )}
      <Tokens />
      {changing && (
        <FormDialog
          title="Change your password"
          verb="Change"
          onClose={() => setChanging(false)}
          onSubmit={async (values) => {
            await send("PUT", "/api/me/password", { old: values.old, new: newPassword(values) });
            toast("The password is changed, and your other sign-ins have ended.");
          }}
        >
          <Field label="Current password">
            <input name="old" type="password" autocomplete="current-password" required />
          </Field>
          <NewPassword />
        </FormDialog>
      )}
    </Page>
  );
}

interface Token {
  id: string;
  label: string;
  made: string;
  expires: string;
}

function Tokens() {
  const load = useLoad<Token[]>("/api/me/tokens");
  const [adding, setAdding] = useState(false);
  const [secret, setSecret] = useState<string>();
  const revoke = useAction(async (token: Token) => {
    if (!(await confirm(`Revoke ${token.label}?`, "Scripts that use this token stop working at once.", "Revoke"))) return;
    await send("DELETE", `/api/me/tokens/${token.id}`);
    load.reload();
  });
  const add = (
    <Button icon={Plus} onClick={() => setAdding(true)}>
      New token
    </Button>
  );
  return (
    <Card title="Personal tokens" actions={add} flush>
      <Loaded load={load}>
        {(tokens) => (
          <Table
            label="Personal tokens"
            rows={tokens}
            rowKey={(token) => token.id}
            columns={[
              { title: "Label", cell: (token) => token.label },
              { title: "Made", optional: true, cell: (token) => moment(token.made) },
              { title: "Expires", cell: (token) => moment(token.expires) },
              {
                title: "Actions",
                heading: "",
                end: true,
                cell: (token) => (
                  <Button small onClick={() => revoke.run(token)}>
                    Revoke
                  </Button>
                ),
              },
            ]}
            empty={
              <Empty icon={KeyRound} title="No tokens">
                A token lets a script do through the API what you can do here.
              </Empty>
            }
          />
        )}
      </Loaded>
      {adding && (
        <FormDialog
          title="New token"
          verb="Make"
          onClose={() => setAdding(false)}
          onSubmit={async ({ label, days }) => {
            setSecret((await send<{ token: string }>("POST", "/api/me/tokens", { label, days: Number(days) })).token);
            load.reload();
          }}
        >
          <Field label="Label" hint="What it is for.">
            <input name="label" maxLength={80} required />
          </Field>
          <Field label="Days until it expires">
            <input name="days" type="number" min={1} defaultValue="30" required />
          </Field>
        </FormDialog>
      )}
      {secret && (
        <Dialog title="Copy your token now" onClose={() => setSecret(undefined)}>
          <p>It is not shown again.</p>
          <Copyable text={secret} />
          <p class="muted">
            Use it as in <code>{`curl -H "Authorization: Bearer $TOKEN" ${location.origin}/api/me`}</code>
          </p>
          <footer class="row">
            <Button onClick={() => setSecret(undefined)}>Done</Button>
          </footer>
        </Dialog>
      )}
    </Card>
  );
}
