import { me } from "../lib/me";
import { Page } from "../ui/surfaces";
import { Terminals } from "./Terminals";

export default function TerminalPage() {
  return (
    <Page title="Terminal" status={<span class="muted">{me().user} on the head</span>} fill>
      <div class="card terminals">
        <Terminals />
      </div>
    </Page>
  );
}
