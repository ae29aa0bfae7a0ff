import { useState } from "preact/hooks";
import { send } from "../lib/api";
import { plural } from "../lib/format";
import { useAction, useLoad } from "../lib/load";
import { Button, Copyable } from "../ui/controls";
import { Notice, Problem } from "../ui/states";

/** Offers console accounts to those of some users who have none. */
export function OfferAccounts({ users }: { users: string[] }) {
  const accounts = useLoad<{ name: string; user?: string }[]>("/api/admin/accounts");
  const [links, setLinks] = useState<Record<string, string>>({});
  const taken = new Set(accounts.data?.flatMap((account) => [account.name, account.user]));
  const lacking = accounts.data ? users.filter((user) => !taken.has(user) && !Object.hasOwn(links, user)) : [];
  const make = useAction(async () => {
    for (const user of lacking) {
      const { link } = await send<{ link: string }>("POST", "/api/admin/accounts", { name: user, role: "member", user });
      setLinks((made) => ({ ...made, [user]: link }));
    }
  }, "inline");
  const made = Object.entries(links);
  const button = (
    <Button small busy={make.busy} onClick={make.run}>
      {lacking.length === 1 ? "Make an account" : "Make accounts"}
    </Button>
  );
  return (
    <>
      {lacking.length > 0 && (
        <Notice action={button}>
          {lacking.length === 1 ? lacking[0] : plural(lacking.length, "user")} cannot sign in to this console yet.
        </Notice>
      )}
      <Problem error={make.error} />
      {made.length > 0 && (
        <div class="admin-tight">
          <p>Send each person their link. It sets a password, works once, and is not shown again.</p>
          <div class="admin-scroll">
            <Copyable text={made.map((pair) => pair.join(" ")).join("\n")} />
          </div>
        </div>
      )}
    </>
  );
}
