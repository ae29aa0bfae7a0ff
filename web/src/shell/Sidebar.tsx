import {
  CircleUser,
  FolderCode,
  Folders,
  LayoutGrid,
  ListChecks,
  Menu,
  Moon,
  Settings,
  SquareTerminal,
  Sun,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { may, me } from "../lib/me";
import { usePlace } from "../lib/router";
import { useStore } from "../lib/store";
import { theme, toggleTheme } from "../lib/theme";
import { Button } from "../ui/controls";

const entries = [
  { href: "/", title: "Overview", icon: LayoutGrid, role: "guest", current: /^\/($|nodes)/ },
  { href: "/projects", title: "Projects", icon: FolderCode, role: "member", current: /^\/projects/ },
  { href: "/jobs", title: "Jobs", icon: ListChecks, role: "member", current: /^\/jobs/ },
  { href: "/files", title: "Files", icon: Folders, role: "member", current: /^\/files/ },
  { href: "/terminal", title: "Terminal", icon: SquareTerminal, role: "member", current: /^\/terminal/ },
  { href: "/admin/nodes", title: "Administration", icon: Settings, role: "admin", current: /^\/admin/ },
] as const;

export function Sidebar() {
  const place = usePlace();
  const [openAt, setOpenAt] = useState<URL>(); // on a narrow screen, until the place changes
  const dark = useStore(theme) === "dark";
  const current = (pattern: RegExp) => (pattern.test(place.pathname) ? "page" : undefined);
  return (
    <aside class={openAt === place ? "sidebar open" : "sidebar"}>
      <div class="brand">
        <img src="/icon.svg" alt="" width="28" height="28" />
        <div class="grow">
          <strong>Huddle</strong>
          <span>{me().cluster}</span>
        </div>
        <Button kind="quiet" icon={Menu} label="Menu" onClick={() => setOpenAt(openAt === place ? undefined : place)} />
      </div>
      <nav aria-label="Main">
        {entries
          .filter((entry) => may(entry.role))
          .map((entry) => (
            <a key={entry.href} href={entry.href} aria-current={current(entry.current)}>
              <entry.icon size={17} />
              {entry.title}
            </a>
          ))}
      </nav>
      <footer>
        <a class="grow" href="/account" aria-current={current(/^\/account/)}>
          <CircleUser size={17} />
          <span>{me().name}</span>
        </a>
        <Button kind="quiet" icon={dark ? Sun : Moon} label={dark ? "Light theme" : "Dark theme"} onClick={toggleTheme} />
      </footer>
    </aside>
  );
}
