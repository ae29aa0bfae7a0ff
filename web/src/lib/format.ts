export const count = (n: number) => n.toLocaleString();

export const plural = (n: number, one: string, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

export function bytes(n: number): string {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, n)) / 10));
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function duration(seconds: number): string {
  const s = Math.max(0, Math.round(seconds));
  const two = (large: number, unit: string, small: number, smallUnit: string) =>
    `${Math.floor(large)} ${unit}${small >= 1 ? ` ${Math.floor(small)} ${smallUnit}` : ""}`;
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  return s < 86400 ? two(s / 3600, "h", (s % 3600) / 60, "min") : two(s / 86400, "d", (s % 86400) / 3600, "h");
}

export const ago = (time: string | number, now = Date.now()) => `${duration((now - new Date(time).getTime()) / 1000)} ago`;

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const moment = (time: string | number) => moments.format(new Date(time));

/** Makes a sentence of the API's message. One that starts with a name or a path keeps its case. */
export function sentence(text: string): string {
  const capital = text.replace(
    /^(a|an|the|there|this|that|it|you|your|no|only|cannot|too)(?= )/,
    (word) => word.charAt(0).toUpperCase() + word.slice(1),
  );
  return /[.?!]$|\n/.test(capital) ? capital : `${capital}.`;
}
