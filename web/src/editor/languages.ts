import { indentUnit, StreamLanguage, type StreamParser } from "@codemirror/language";
import type { Extension } from "@codemirror/state";

const makefile: StreamParser<unknown> = {
  languageData: { commentTokens: { line: "#" } },
  token(stream) {
    if (stream.match(/^#.*/)) return "comment";
    if (stream.match(/^\$(\([^()]*\)|\{[^{}]*\}|.)/)) return "keyword";
    if (stream.sol() && stream.match(/^\w+(?= *[:?+]*=)/)) return "typeName";
    if (stream.sol() && stream.match(/^[^\s:$#][^:#]*(?=:)/)) return "string";
    stream.next();
    return null;
  },
};

const legacy = <State>(parser: StreamParser<State>) => StreamLanguage.define(parser);

/** The names of a language's files, its usual indent, and how to fetch it. */
const languages: [RegExp, string, () => Promise<Extension>][] = [
  [/^(gnu)?makefile(\..*)?$|\.mk$/i, "\t", async () => legacy(makefile)],
  [/\.(c|h|cc|cpp|cxx|hh|hpp|cu|cuh)$/i, "    ", async () => (await import("@codemirror/lang-cpp")).cpp()],
  [/\.(f|for|f\d\d)$/i, "  ", async () => legacy((await import("@codemirror/legacy-modes/mode/fortran")).fortran)],
  [/\.go$/, "\t", async () => (await import("@codemirror/lang-go")).go()],
  [/\.py$/, "    ", async () => (await import("@codemirror/lang-python")).python()],
  [/\.(ya?ml|json)$/, "  ", async () => (await import("@codemirror/lang-yaml")).yaml()],
  [
    /\.(sh|bash(rc|_profile)?|profile|sbatch|slurm|pbs)$/,
    "  ",
    async () => legacy((await import("@codemirror/legacy-modes/mode/shell")).shell),
  ],
  [/\.r$/i, "  ", async () => legacy((await import("@codemirror/legacy-modes/mode/r")).r)],
  [/\.jl$/, "    ", async () => legacy((await import("@codemirror/legacy-modes/mode/julia")).julia)],
  [/\.m$/, "  ", async () => legacy((await import("@codemirror/legacy-modes/mode/octave")).octave)],
  [/^CMakeLists\.txt$|\.cmake$/, "  ", async () => legacy((await import("@codemirror/legacy-modes/mode/cmake")).cmake)],
];

const languageOf = (name: string) => languages.find(([names]) => names.test(name));

export const indentOf = (name: string, text: string) =>
  indentUnit.of(/^\t/m.test(text) ? "\t" : (languageOf(name)?.[1] ?? "    "));

/** A file can be edited without its colours, so a failure to fetch them is none. */
export const syntaxOf = async (name: string) => (await languageOf(name)?.[2]().catch(() => [])) ?? [];
