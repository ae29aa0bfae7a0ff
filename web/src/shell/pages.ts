import type { ComponentType } from "preact";
import type { Role } from "../lib/me";
import type { PageProps } from "../lib/router";

export interface PageEntry {
  /** A part that starts with a colon matches anything. The first entry that matches is shown. */
  path: string;
  /** A member's page also needs a system account. */
  role: Role;
  load(): Promise<{ default: ComponentType<PageProps> }>;
}

export const pages: PageEntry[] = [
  { path: "/", role: "guest", load: () => import("../overview/OverviewPage") },
  { path: "/nodes/:name", role: "guest", load: () => import("../overview/NodePage") },

  { path: "/projects", role: "member", load: () => import("../projects/ProjectsPage") },
  { path: "/projects/:name", role: "member", load: () => import("../projects/ProjectPage") },
  { path: "/files", role: "member", load: () => import("../files/FilesPage") },
  { path: "/files/edit", role: "member", load: () => import("../editor/EditPage") },

  { path: "/terminal", role: "member", load: () => import("../terminal/TerminalPage") },

  { path: "/jobs", role: "member", load: () => import("../jobs/JobsPage") },
  { path: "/jobs/new", role: "member", load: () => import("../jobs/NewJobPage") },
  { path: "/jobs/:id", role: "member", load: () => import("../jobs/JobPage") },

  { path: "/admin/nodes", role: "admin", load: () => import("../admin/NodesPage") },
  { path: "/admin/users", role: "admin", load: () => import("../admin/UsersPage") },
  { path: "/admin/queues", role: "admin", load: () => import("../admin/QueuesPage") },
  { path: "/admin/packages", role: "admin", load: () => import("../admin/PackagesPage") },
  { path: "/admin/alarms", role: "admin", load: () => import("../admin/AlarmsPage") },
  { path: "/admin/benchmarks", role: "admin", load: () => import("../admin/BenchmarksPage") },
  { path: "/admin/benchmarks/:id", role: "admin", load: () => import("../admin/RunPage") },
  { path: "/admin/file", role: "admin", load: () => import("../admin/FilePage") },
  { path: "/admin/tasks", role: "admin", load: () => import("../admin/TasksPage") },
  { path: "/admin/accounts", role: "admin", load: () => import("../account/AccountsPage") },
  { path: "/admin/log", role: "admin", load: () => import("../account/ActionsPage") },
  { path: "/account", role: "guest", load: () => import("../account/AccountPage") },
];
