import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (token: string, percent: number) => `color-mix(in srgb, var(--${token}) ${percent}%, transparent)`;

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.processingInstruction, tags.meta], color: "var(--keyword)" },
  { tag: [tags.typeName, tags.className, tags.standard(tags.variableName)], color: "var(--accent)" },
  {
    tag: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.definition(tags.propertyName)],
    color: "var(--info)",
  },
  { tag: [tags.string, tags.character], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom, tags.escape], color: "var(--warn)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

// Every colour is a token of the page, so that this one theme is both light and dark.
const theme = EditorView.theme({
  "&": { background: "var(--surface)", color: "var(--text)", fontSize: "13px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
  ".cm-cursor, .cm-dropCursor": { borderLeftColor: "var(--text)" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  ".cm-activeLine": { background: tint("muted", 8) },
  ".cm-activeLineGutter": { background: tint("muted", 8), color: "var(--text)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: tint("info", 25),
  },
  ".cm-selectionMatch": { background: tint("info", 12) },
  ".cm-searchMatch": { background: tint("warn", 22) },
  ".cm-searchMatch-selected": { outline: "1px solid var(--warn)" },
  ".cm-panels, .cm-tooltip, .cm-foldPlaceholder": {
    background: "var(--sunken)",
    color: "var(--text)",
    borderColor: "var(--line)",
  },
  ".cm-panels.cm-panels-bottom": { borderTopColor: "var(--line)" },
  ".cm-button, .cm-textfield": {
    minHeight: "26px",
    border: "1px solid var(--line-strong)",
    borderRadius: "var(--radius)",
    background: "var(--surface)",
    font: "13px var(--sans)",
  },
  ".cm-panel.cm-search :is(label, [type=checkbox])": { fontSize: "12px", verticalAlign: "middle" },
  ".cm-panel.cm-search [name=close]": { color: "var(--muted)" },
  ".cm-lintRange-error": { backgroundColor: tint("bad", 14) },
  ".cm-lintRange-warning": { backgroundColor: tint("warn", 14) },
  ".cm-collapsedLines.cm-collapsedLines": { background: "var(--sunken)", color: "var(--muted)", font: "12px var(--sans)" },
  ".cm-collapsedLines::before, .cm-collapsedLines::after": { display: "none" },
});

/** What every view of a file has. The head has seen to line ends, so a carriage return that is left is part of the text. */
export const look = [syntaxHighlighting(colours), theme, EditorState.lineSeparator.of("\n")];
