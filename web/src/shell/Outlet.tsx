import { CircleAlert, Compass, Lock } from "lucide-preact";
import type { ComponentType } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { messageOf } from "../lib/api";
import { may, me } from "../lib/me";
import { match, type PageProps } from "../lib/router";
import { Button } from "../ui/controls";
import { Empty, Loading } from "../ui/states";
import { type PageEntry, pages } from "./pages";

/** Shows the page of a path, or why there is none. */
export function Outlet({ path }: { path: string }) {
  const [crash] = useErrorBoundary();
  if (crash) return <Broken why={crash} />;
  return <Found path={path} />;
}

function Found({ path }: { path: string }) {
  const entry = pages.find((each) => match(each.path, path));
  if (!entry) {
    return (
      <Empty icon={Compass} title="There is no such page">
        <Button href="/">Go to the overview</Button>
      </Empty>
    );
  }
  if (!may(entry.role)) {
    return (
      <Empty icon={Lock} title={`This page is for ${entry.role}s`}>
        Ask an admin for that role.
      </Empty>
    );
  }
  if (entry.role === "member" && !me().user) {
    return (
      <Empty icon={Lock} title="You have no system account to work under">
        Files, terminals and jobs belong to a user of the cluster. Name one for your account.
        <Button href="/admin/accounts">Open the accounts</Button>
      </Empty>
    );
  }
  return <Fetched entry={entry} params={match(entry.path, path) ?? {}} />;
}

function Fetched({ entry, params }: { entry: PageEntry } & PageProps) {
  const [got, setGot] = useState<{ Shown?: ComponentType<PageProps>; failure?: unknown }>({});
  useEffect(() => {
    entry.load().then(
      (module) => setGot({ Shown: module.default }),
      (failure) => setGot({ failure }),
    );
  }, [entry]);
  if (got.failure) return <Broken why={got.failure} />;
  return got.Shown ? <got.Shown params={params} /> : <Loading />;
}

function Broken({ why }: { why: unknown }) {
  return (
    <Empty icon={CircleAlert} title="This page could not be shown">
      <p role="alert">{messageOf(why)}</p>
      <Button onClick={() => location.reload()}>Reload</Button>
    </Empty>
  );
}
