import { useLayoutEffect } from "preact/hooks";

export const commandKey = navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl-";

/** Acts on Ctrl or ⌘ with a letter, unless a dialog is open, or a terminal has taken the key. */
export function useShortcut(letter: string, act: () => void) {
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent) => {
      const modified = (event.ctrlKey || event.metaKey) && !event.altKey && !event.shiftKey;
      if (!modified || event.key.toLowerCase() !== letter || event.defaultPrevented) return;
      event.preventDefault();
      if (!event.repeat && !document.querySelector("dialog[open]")) act();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [letter, act]);
}
