import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { me } from "../lib/me";
import { Button, LinkTabs } from "../ui/controls";
import { Notice } from "../ui/states";
import { Page } from "../ui/surfaces";
import { dropReview, Review } from "./review";
import { changed, ShownTask, showTask, type Task, useFresh } from "./task";
import "./admin.css";

const links = [
  { href: "/admin/nodes", title: "Nodes" },
  { href: "/admin/users", title: "Users" },
  { href: "/admin/accounts", title: "Accounts" },
  { href: "/admin/queues", title: "Queues" },
  { href: "/admin/packages", title: "Packages" },
  { href: "/admin/alarms", title: "Alarms" },
  { href: "/admin/benchmarks", title: "Benchmarks" },
  { href: "/admin/file", title: "Cluster file" },
  { href: "/admin/tasks", title: "Tasks" },
  { href: "/admin/log", title: "Log" },
];

interface Props {
  /** Ends the sentence "A demo cannot". */
  notInDemo?: string;
  children: ComponentChildren;
}

/** Frames each page of the administration. */
export function AdminPage({ notInDemo, children }: Props) {
  useEffect(() => {
    document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
    return dropReview;
  }, []);
  return (
    <Page title="Administration" actions={<Running />}>
      <LinkTabs label="Administration" links={links} />
      {notInDemo && me().demo && <Notice>A demo cannot {notInDemo}: its nodes are only processes on this machine.</Notice>}
      {children}
      <Review />
      <ShownTask />
    </Page>
  );
}

/** Leads to the tasks that run, and tells the pages when one has ended. */
function Running() {
  const running = useFresh<Task[]>("/api/admin/tasks?state=running", 3000).data ?? [];
  const before = useRef(0);
  useEffect(() => {
    if (running.length < before.current) changed();
    before.current = running.length;
  }, [running.length]);
  const [only] = running;
  if (!only) return null;
  return running.length === 1 ? (
    <Button small onClick={() => showTask(only.task)}>
      1 task is running
    </Button>
  ) : (
    <Button small href="/admin/tasks">
      {running.length} tasks are running
    </Button>
  );
}
