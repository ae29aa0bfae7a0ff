import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { Button } from "./controls";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** Stands in the heading in place of the title, which is then only read aloud. */
  heading?: ComponentChildren;
  /** Is for numbers and buttons. */
  end?: boolean;
  /** Leaves it out on a narrow screen. */
  optional?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  rowKey(row: Row): string | number;
  empty?: ComponentChildren;
  /** So many rows are drawn at first, and the rest on request. */
  first?: number;
}

export function Table<Row>({ label, columns, rows, rowKey, empty, first = 100 }: TableProps<Row>) {
  const [most, setMost] = useState(first);
  if (rows.length === 0 && empty) return empty;
  const classOf = (column: Column<Row>) => `${column.end ? "end" : ""} ${column.optional ? "optional" : ""}`;
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} class={classOf(column)} aria-label={column.title}>
                {column.heading ?? column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, most).map((row) => (
            <tr key={rowKey(row)}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > most && (
        <footer class="row">
          <span class="muted grow">
            {count(most)} of {count(rows.length)}
          </span>
          <Button small onClick={() => setMost(most * 4)}>
            Show more
          </Button>
        </footer>
      )}
    </div>
  );
}
