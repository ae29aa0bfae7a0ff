import { X } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { SignIn, UseLink } from "../account/SignIn";
import { sentence } from "../lib/format";
import { useLoad } from "../lib/load";
import { type Me, signedIn } from "../lib/me";
import { usePlace } from "../lib/router";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Loaded, Notice } from "../ui/states";
import { dismiss, toasts } from "../ui/toast";
import { Outlet } from "./Outlet";
import { Sidebar } from "./Sidebar";
import "./shell.css";

export function App() {
  const place = usePlace();
  const load = useLoad<Me>("/api/me", 60_000);
  useEffect(() => {
    if (!load.data || load.error?.status === 401) return;
    addEventListener("signed-out", load.reload);
    return () => removeEventListener("signed-out", load.reload);
  }, [load.data, load.error, load.reload]);
  if (place.pathname === "/link") return <UseLink secret={place.hash.slice(1)} />;
  if (load.error?.status === 401) return <SignIn why={load.error.message} />;
  if (!load.data) return <Loaded load={load}>{() => null}</Loaded>;
  signedIn.value = load.data;
  return (
    <div class="shell" key={load.data.name}>
      <a class="skip button" href="#main">
        Skip to the page
      </a>
      <Sidebar />
      <main id="main" tabIndex={-1} key={place.pathname}>
        <Outlet path={place.pathname} />
      </main>
      <Toasts />
    </div>
  );
}

function Toasts() {
  return (
    <div class="toasts stack" aria-live="polite">
      {useStore(toasts).map((each) => (
        <Notice
          key={each.text}
          tone={each.tone}
          action={<Button kind="quiet" small icon={X} label="Dismiss" onClick={() => dismiss(each)} />}
        >
          {sentence(each.text)}
        </Notice>
      ))}
    </div>
  );
}
