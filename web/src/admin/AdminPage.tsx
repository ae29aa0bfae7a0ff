import type { ComponentChildren } from "preact";
import { LinkTabs } from "../ui/controls";
import { Page } from "../ui/surfaces";

const links = [
  { href: "/admin/nodes", title: "Nodes" },
  { href: "/admin/users", title: "Users" },
  { href: "/admin/accounts", title: "Accounts" },
  { href: "/admin/queues", title: "Queues" },
  { href: "/admin/packages", title: "Packages" },
  { href: "/admin/alarms", title: "Alarms" },
  { href: "/admin/benchmarks", title: "Benchmarks" },
  { href: "/admin/file", title: "Cluster file" },
  { href: "/admin/log", title: "Log" },
];

/** Frames each page of the administration. */
export function AdminPage({ children }: { children: ComponentChildren }) {
  return (
    <Page title="Administration">
      <LinkTabs label="Administration" links={links} />
      {children}
    </Page>
  );
}
