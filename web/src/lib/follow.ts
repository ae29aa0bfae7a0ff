import { useLayoutEffect, useRef } from "preact/hooks";

/**
 * Keeps a log at its end as its content changes, unless the reader has scrolled away. The element
 * that scrolls gets the props in box. While more lies beyond its end, scrolling there starts no following.
 */
export function useFollowing<Box extends HTMLElement = HTMLDivElement>(label: string, content: unknown, moreBeyond = false) {
  const ref = useRef<Box>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    const follow = () => follows.current && ref.current?.scrollTo(0, ref.current.scrollHeight);
    const resized = new ResizeObserver(follow); // also when its tab or dialog comes into view
    if (ref.current) resized.observe(ref.current);
    follow();
    return () => resized.disconnect();
  }, [content]);
  const onScroll = () => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = ref.current ?? {};
    follows.current = scrollHeight - scrollTop - clientHeight < 24 && (follows.current || !moreBeyond);
  };
  return { follows, box: { ref, onScroll, role: "log", "aria-label": label, "aria-live": "off", tabIndex: 0 } as const };
}
