import { MergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView, lineNumbers } from "@codemirror/view";
import { minimalSetup } from "codemirror";
import { useEffect, useRef } from "preact/hooks";
import { nameOf, shown } from "../files/paths";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/dialog";
import type { OpenFile, Revision } from "./file";
import { look } from "./look";

/** Shows the file on disk beside the user's text, and has them choose or mix. */
export function Comparison({ file, theirs }: { file: OpenFile; theirs: Revision }) {
  const parent = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const side = (label: string) => [
      minimalSetup,
      lineNumbers(),
      look,
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": label }),
    ];
    // What is typed or brought over here is unsaved text like any other.
    const passOn = EditorView.updateListener.of(({ changes, docChanged }) => docChanged && file.view?.dispatch({ changes }));
    const view = new MergeView({
      a: { doc: theirs.text, extensions: [side("On disk"), EditorState.readOnly.of(true)] },
      b: { doc: file.text, extensions: [side("Yours"), passOn] },
      parent: parent.current ?? undefined,
      revertControls: "a-to-b",
      collapseUnchanged: { margin: 1 },
    });
    return () => view.destroy();
  }, [theirs.text]);
  const keepMine = () => {
    file.adopt(theirs, file.text);
    file.save();
  };
  return (
    <Dialog title={`${shown(nameOf(file.path))} has changed on disk`} wide onClose={() => file.showComparison(false)}>
      <p>Nothing was overwritten. Choose a version, or bring changes over to yours with the arrows.</p>
      <div class="comparison">
        <header>
          <h3>On disk</h3>
          <h3>Yours</h3>
        </header>
        <div ref={parent} />
      </div>
      <footer class="row">
        <Button onClick={() => file.showComparison(false)}>Decide later</Button>
        <Button onClick={() => file.adopt(theirs, theirs.text)}>Use the one on disk</Button>
        <Button kind="danger" onClick={keepMine}>
          Overwrite with yours
        </Button>
      </footer>
    </Dialog>
  );
}
