import { useEffect, useRef, useState } from "preact/hooks";
import type { Workbench } from "../projects/workbench";
import { Terminals } from "./Terminals";

/** Starts no shell until it is first shown. */
export function TerminalPanel({ bench }: { bench: Workbench }) {
  const element = useRef<HTMLDivElement>(null);
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const resized = new ResizeObserver(([entry]) => entry?.contentRect.width && setSeen(true));
    if (element.current) resized.observe(element.current);
    return () => resized.disconnect();
  }, []);
  return (
    <div ref={element} class="terminals">
      {seen && <Terminals project={bench.project.name} />}
    </div>
  );
}
