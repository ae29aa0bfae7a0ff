import { Store } from "./store";

export type Theme = "light" | "dark";

const system = matchMedia("(prefers-color-scheme: dark)");
const ofSystem = (): Theme => (system.matches ? "dark" : "light");
const wanted = () => (localStorage.getItem("theme") as Theme | null) ?? ofSystem();

/** What draws on a canvas follows this, and asks color() again. */
export const theme = new Store(wanted());

function apply() {
  document.documentElement.dataset.theme = wanted();
  theme.set(wanted());
}

/** Choosing the system's theme is following it again. */
export function toggleTheme() {
  const next = theme.value === "dark" ? "light" : "dark";
  if (next === ofSystem()) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  apply();
}

/** Returns a token of tokens.css, such as "accent". */
export const color = (token: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${token}`).trim();

system.addEventListener("change", apply);
apply();
