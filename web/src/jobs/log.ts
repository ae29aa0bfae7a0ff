import { get, messageOf, type Query, withQuery } from "../lib/api";
import { Store } from "../lib/store";

interface Piece {
  path: string;
  missing?: boolean;
  size: number;
  from: number;
  to: number;
  text: string;
}

/** A stretch of a log, in pieces that meet. */
interface Stretch {
  pieces: Piece[];
  /** The last answer, which has the file's size. */
  last?: Piece;
  error?: string;
}

const pieceSize = 128 << 10;
const mostPieces = 4;

/** A window on a log of any size. It reads one piece at a time. */
export class Log extends Store<Stretch> {
  private turn = Promise.resolve();

  constructor(
    private route: string,
    private path?: string,
  ) {
    super({ pieces: [] });
  }

  end = () => this.step(async () => [await this.read({})]);

  start = () => this.step(async () => [await this.read({ from: 0 })]);

  earlier = () =>
    this.step(async (pieces) => {
      const piece = await this.read({ before: pieces[0]?.from });
      return piece.to === pieces[0]?.from ? [piece, ...pieces].slice(0, mostPieces) : [piece];
    });

  /** Reads on. To one who follows, the end matters more than what lies before it; others keep what they see. */
  later = (how: "follow" | "keep" | "page") =>
    this.step(async (pieces) => {
      const tail = pieces.at(-1);
      if (how === "keep" && pieces.length === mostPieces) return this.read({ before: 0 }).then(() => pieces);
      const piece = await this.read({ from: tail?.to || undefined });
      if (piece.from !== tail?.to) return [piece];
      if (how === "follow" && piece.size - piece.to > pieceSize) return [await this.read({})];
      if (piece.to === piece.from) return pieces;
      if (piece.to - tail.from <= pieceSize)
        return [...pieces.slice(0, -1), { ...piece, from: tail.from, text: tail.text + piece.text }];
      return [...pieces, piece].slice(-mostPieces);
    });

  private async read(query: Query) {
    const last = await get<Piece>(withQuery(this.route, { path: this.path, ...query }));
    this.value = { ...this.value, last };
    return last;
  }

  private step(change: (pieces: Piece[]) => Promise<Piece[]>) {
    this.turn = this.turn
      .then(() => change(this.value.pieces))
      .then(
        (pieces) => this.set({ pieces, last: this.value.last }),
        (error) => this.set({ ...this.value, error: messageOf(error) }),
      );
    return this.turn;
  }
}

/** Shows text as a terminal would leave it: without colour codes, and with only the last of a line that was redrawn. */
export const plain = (text: string) =>
  text
    // biome-ignore lint/suspicious/noControlCharactersInRegex: escapes are what it looks for
    .replace(/\x1b\[[0-9;?]{0,32}[A-Za-z]/g, "")
    .split("\n")
    .map((line) => (line.includes("\r") ? (line.split("\r").filter(Boolean).pop() ?? "") : line))
    .join("\n");
