import { Store } from "../lib/store";
import type { Tone } from "./surfaces";

interface Toast {
  text: string;
  tone: Tone;
}

export const toasts = new Store<Toast[]>([]);

export const dismiss = (gone: Toast) => toasts.set(toasts.value.filter((each) => each !== gone));

/** Says something in passing. Bad news stays until it is dismissed. */
export function toast(text: string, tone: Tone = "good") {
  const added = { text, tone };
  toasts.set([...toasts.value.filter((each) => each.text !== text).slice(-3), added]);
  if (tone !== "bad") setTimeout(() => dismiss(added), 5000);
}
