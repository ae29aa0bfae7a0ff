/** Splits at blanks that are not quoted, as a shell does. Nothing else has a meaning. */
export function splitWords(line: string): string[] {
  const word = /(?:"[^"]*"|'[^']*'|\\.|[^\s"'])+/g;
  if (line.replace(word, "").trim()) throw new Error("A quote in the arguments is not closed.");
  return (line.match(word) ?? []).map((each) => each.replace(/"([^"]*)"|'([^']*)'|\\(.)/g, "$1$2$3"));
}

export const joinWords = (words: string[]) =>
  words.map((word) => (/^[^\s"'\\]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
