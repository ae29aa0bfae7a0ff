import { yaml } from "@codemirror/lang-yaml";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { Transaction } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { basicSetup } from "codemirror";
import { useLayoutEffect, useRef } from "preact/hooks";
import { look } from "../editor/look";
import "../editor/editor.css";

export interface Mistake {
  line?: number;
  text: string;
}

export interface Shown {
  goTo(line: number): void;
}

interface Props {
  name: string;
  text: string;
  mistakes: Mistake[];
  onChange(text: string): void;
  shown: { current: Shown | null };
}

/** Takes off a byte order mark and CRLF, and says how to put them back. */
function plainOf(text: string) {
  const mark = text.startsWith("\ufeff") ? "\ufeff" : "";
  const end = text.includes("\r\n") && !/(?<!\r)\n/.test(text) ? "\r\n" : "\n";
  return { doc: text.slice(mark.length).replaceAll(end, "\n"), restore: (doc: string) => mark + doc.replaceAll("\n", end) };
}

const lineOf = ({ state: { doc } }: EditorView, number: number) => doc.line(Math.min(number, doc.lines));

export function YamlView({ name, text, mistakes, onChange, shown }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const { doc, restore } = plainOf(text);
  const typed = useRef((_: string) => {});
  typed.current = (next) => onChange(restore(next));
  useLayoutEffect(() => {
    const made = new EditorView({
      parent: parent.current ?? undefined,
      extensions: [
        basicSetup,
        look,
        yaml(),
        lintGutter(),
        EditorView.contentAttributes.of({ "aria-label": `Text of ${name}` }),
        EditorView.clipboardInputFilter.of((pasted) => pasted.replace(/\r\n?/g, "\n")),
        EditorView.updateListener.of(({ state, transactions }) => {
          if (transactions.some((t) => t.docChanged && !t.annotation(Transaction.remote))) typed.current(state.doc.toString());
        }),
      ],
    });
    view.current = made;
    shown.current = {
      goTo(line) {
        made.dispatch({ selection: { anchor: lineOf(made, line).from }, scrollIntoView: true });
        made.focus();
      },
    };
    return () => made.destroy();
  }, [name, shown]);
  useLayoutEffect(() => {
    const now = view.current;
    if (!now || now.state.doc.toString() === doc) return;
    const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(false)];
    now.dispatch({ changes: { from: 0, to: now.state.doc.length, insert: doc }, annotations });
  }, [doc]);
  useLayoutEffect(() => {
    const now = view.current;
    if (!now) return;
    const marks = mistakes.flatMap(({ line, text: message }) =>
      line ? [{ from: lineOf(now, line).from, to: lineOf(now, line).to, severity: "error" as const, message }] : [],
    );
    now.dispatch(setDiagnostics(now.state, marks));
  }, [mistakes]);
  return <div ref={parent} class="admin-editor" />;
}
