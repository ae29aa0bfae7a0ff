const piece = /"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)/g;
const word = new RegExp(`(?:${piece.source}|[^\\s"'])+`, "g");

/** Splits at blanks that are not quoted, as a shell does. Nothing else has a meaning. */
export function splitWords(line: string): string[] {
  if (line.replace(word, "").trim()) throw new Error("A quote in the arguments is not closed.");
  return (line.match(word) ?? []).map((each) =>
    each.replace(piece, (_, double, single, escaped) => double?.replace(/\\(["\\])/g, "$1") ?? single ?? escaped),
  );
}

export const joinWords = (words: string[]) =>
  words.map((each) => (/^[^\s"'\\]+$/.test(each) ? each : `'${each.replaceAll("'", "'\\''")}'`)).join(" ");
