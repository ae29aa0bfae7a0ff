import { Upload as UploadIcon, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { bytes, plural, sentence } from "../lib/format";
import { useAction } from "../lib/load";
import { me } from "../lib/me";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Card } from "../ui/surfaces";
import { nameOf, shown } from "./paths";
import { cancel, retry, type Upload, upload, uploadDropped, uploads } from "./upload";

export function UploadButton({ folder, small }: { folder: string; small?: boolean }) {
  const chooser = useRef<HTMLInputElement>(null);
  const start = useAction(async (input: HTMLInputElement) => {
    const files = [...(input.files ?? [])].map((file): [string, File] => [file.name, file]);
    input.value = "";
    await upload(folder, files);
  });
  const choose = () => chooser.current?.click();
  return (
    <>
      <input ref={chooser} type="file" multiple hidden onChange={(event) => start.run(event.currentTarget)} />
      {small ? (
        <Button small kind="quiet" icon={UploadIcon} label="Upload" onClick={choose} />
      ) : (
        <Button kind="primary" icon={UploadIcon} onClick={choose}>
          Upload
        </Button>
      )}
    </>
  );
}

/** Uploads to a folder what is dropped on its children. */
export function DropZone({ folder, class: name, children }: { folder: string; class: string; children: ComponentChildren }) {
  const [over, setOver] = useState(false);
  const start = useAction(uploadDropped);
  const track = (event: DragEvent) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") start.run(folder, event.dataTransfer);
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the Upload button does the same
    <div class={`drop-zone ${name}`} onDragOver={track} onDragLeave={track} onDrop={track}>
      {children}
      {over && <div class="invitation">Drop to upload to ~/{shown(folder)}</div>}
    </div>
  );
}

export function Uploads() {
  const all = useStore(uploads).filter((each) => each.account === me().name);
  if (all.length === 0) return null;
  const taken = all.filter((each) => each.state === "taken");
  const actions = (
    <>
      {taken.length > 1 && (
        <Button small onClick={() => retry(taken)}>
          Replace all {taken.length}
        </Button>
      )}
      <Button small onClick={() => cancel(all)}>
        {all.length > 1 ? "Cancel all" : "Cancel"}
      </Button>
    </>
  );
  return (
    <div class="uploads">
      <Card title={`${plural(all.length, "file")} to upload`} actions={actions} flush>
        <ul>{all.slice(0, 50).map(row)}</ul>
      </Card>
    </div>
  );
}

function row(each: Upload) {
  const name = shown(nameOf(each.path));
  const stuck = each.state === "taken" || each.state === "failed";
  return (
    <li class="row">
      <div class="grow">
        {name}
        {!stuck && <progress aria-label={name} value={each.sent} max={each.file.size || 1} />}
        {!stuck && (
          <small>
            {bytes(each.sent)} of {bytes(each.file.size)}
          </small>
        )}
        {stuck && (
          <small class={each.state === "taken" ? "warn" : "bad"} role="alert">
            {each.state === "taken" ? "That name exists already." : sentence(each.error ?? "")}
          </small>
        )}
      </div>
      {stuck && (
        <Button small onClick={() => retry([each])}>
          {each.state === "taken" ? "Replace" : "Try again"}
        </Button>
      )}
      <Button small kind="quiet" icon={X} label={`Do not upload ${name}`} onClick={() => cancel([each])} />
    </li>
  );
}
