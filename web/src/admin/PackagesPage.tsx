import { Minus, Package as PackageIcon, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { withQuery } from "../lib/api";
import { me } from "../lib/me";
import { useQuery } from "../lib/router";
import { Button, Field, type Values } from "../ui/controls";
import { FormDialog } from "../ui/dialog";
import { Empty, Loaded } from "../ui/states";
import { Badge, Card } from "../ui/surfaces";
import { type Column, Table } from "../ui/table";
import { AdminPage } from "./AdminPage";
import { Filter, NodeSet, Text, words, wrapped } from "./parts";
import { proposeForm } from "./review";
import { type Outcome, Outcomes, useFresh } from "./task";

interface Image {
  image: string;
  version?: number;
  listed: string[];
  trouble?: string;
}

interface Package {
  package: string;
  version: string;
  images: string[];
  nodes: string;
  differs: boolean;
}

interface Packages {
  images: Image[];
  disks: string;
  packages: Package[];
  silent: Outcome[];
}

const imageColumns: Column<Image>[] = [
  { title: "Image", cell: (i) => i.image },
  { title: "Version", optional: true, cell: (i) => i.version },
  { title: "In the cluster file", cell: (i) => i.listed.join(", ") },
  { title: "Notes", cell: (i) => i.trouble },
];

const columns: Column<Package>[] = [
  { title: "Package", cell: (p) => wrapped(p.package) },
  { title: "Version", cell: (p) => wrapped(p.version || <span class="muted">not installed</span>) },
  { title: "Images", optional: true, cell: (p) => p.images.join(", ") },
  {
    title: "Nodes",
    cell: (p) => (
      <span class="admin-wrap">
        {p.nodes} {p.differs && <Badge tone="warn">not as in the image</Badge>}
      </span>
    ),
  },
];

export default function PackagesPage() {
  const [asked, setAsked] = useQuery("nodes");
  const [filter, setFilter] = useState("");
  const [form, setForm] = useState<"Add" | "Remove" | "Ask">();
  const stored = useFresh<Packages>("/api/admin/packages");
  const surveyed = useFresh<Packages>(asked ? withQuery("/api/admin/packages", { nodes: asked }) : undefined);
  const { images = [], disks = "" } = stored.data ?? {};
  const editable = images.filter((i) => !i.trouble).map((i) => i.image);
  const disabled = me().demo || (editable.length === 0 && !disks);
  const close = () => setForm(undefined);
  const ask = async ({ nodes = "" }: Values) => (nodes.trim() === asked ? surveyed.reload() : setAsked(nodes.trim()));
  const actions = (
    <>
      <Filter label="Filter packages" onInput={setFilter} />
      <Button disabled={me().demo} onClick={() => setForm("Ask")}>
        Ask nodes
      </Button>
      <Button icon={Minus} disabled={disabled} onClick={() => setForm("Remove")}>
        Remove packages
      </Button>
      <Button kind="primary" icon={Plus} disabled={disabled} onClick={() => setForm("Add")}>
        Add packages
      </Button>
    </>
  );
  const empty = filter ? (
    <Empty title="No package matches">Clear the filter to see all.</Empty>
  ) : (
    <Empty icon={PackageIcon} title="No packages are known">
      A built image lists its packages here. For nodes with systems of their own, choose Ask nodes.
    </Empty>
  );
  const table = ({ packages, silent }: Packages) => (
    <>
      {silent.length > 0 && (
        <div class="admin-bar">
          <Outcomes outcomes={silent} />
        </div>
      )}
      <Table
        label="Packages"
        columns={asked ? columns : columns.slice(0, -1)}
        rows={packages.filter((p) => p.package.toLowerCase().includes(filter))}
        rowKey={(p) => `${p.package} ${p.version} ${p.differs}`}
        empty={empty}
      />
    </>
  );
  return (
    <AdminPage notInDemo="change or list packages">
      {images.length > 0 && (
        <Card title="Images" flush>
          <Table label="Images" columns={imageColumns} rows={images} rowKey={(i) => i.image} />
        </Card>
      )}
      <Card title="Installed" actions={actions} flush>
        <Loaded load={asked ? surveyed : stored}>{table}</Loaded>
      </Card>
      {form === "Ask" && (
        <FormDialog title="Ask nodes for their packages" verb="Ask" onSubmit={ask} onClose={close}>
          <NodeSet value={asked || disks} required={false} />
        </FormDialog>
      )}
      {(form === "Add" || form === "Remove") && <ChangeDialog verb={form} images={editable} disks={disks} onClose={close} />}
    </AdminPage>
  );
}

function ChangeDialog({ verb, images, disks, onClose }: { verb: string; images: string[]; disks: string; onClose(): void }) {
  const [image, setImage] = useState(images[0] ?? "");
  const change = ({ names, nodes }: Values) =>
    proposeForm(`packages/${verb.toLowerCase()}`, { names: words(names), image, nodes }, verb);
  return (
    <FormDialog title={`${verb} packages`} verb="Review" onSubmit={change} onClose={onClose}>
      <Text label="Packages" name="names" hint="Their names, as apt or dnf knows them." required />
      <Field label="Where">
        <select value={image} onChange={(event) => setImage(event.currentTarget.value)}>
          {images.map((name) => (
            <option key={name} value={name}>
              The image {name}, and its nodes
            </option>
          ))}
          {disks && <option value="">Nodes with systems of their own</option>}
        </select>
      </Field>
      {!image && <NodeSet value={disks} />}
    </FormDialog>
  );
}
