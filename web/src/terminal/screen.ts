import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { socket } from "../lib/api";
import { color, theme } from "../lib/theme";

export type Contact = { state: "connecting" | "open" | "lost" | "taken" } | { state: "ended"; how: string };

const names = ["Black", "Red", "Green", "Yellow", "Blue", "Magenta", "Cyan", "White"];
const hues = {
  light: ["#1a2028", "#bb2530", "#18763a", "#915a00", "#2358c4", "#8a3bb5", "#0f766e", "#8a94a1"],
  dark: ["#424d5b", "#ff8a8f", "#62cf86", "#edb552", "#88b1ff", "#d5a3f5", "#45cdbb", "#e4e8ee"],
};

const colors = () => ({
  ...Object.fromEntries(
    names.flatMap((name, i) => [name.toLowerCase(), `bright${name}`].map((key) => [key, hues[theme.value][i]])),
  ),
  brightBlack: color("muted"),
  background: color("surface"),
  foreground: color("text"),
  cursor: color("accent"),
  cursorAccent: color("surface"),
  selectionBackground: `${color("accent")}55`,
});

/** The head takes messages of twice this, and lets the shell run ahead by eight times this. */
const piece = 16 * 1024;

/** A shell's screen in an element, connected again whenever the connection is lost. */
export class Screen {
  private terminal = new Terminal({
    fontFamily: color("mono"),
    fontSize: 13,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    theme: colors(),
  });
  private link?: WebSocket;
  private received = 0;
  /** Set while old output is drawn, whose questions to the terminal were answered long ago. */
  private replaying = false;
  private pause = 0;
  private timer = 0;
  private stops: (() => void)[];

  constructor(
    element: HTMLElement,
    private id: string,
    private tell: (contact: Contact) => void,
  ) {
    const { terminal } = this;
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(element);
    fit.fit();
    terminal.attachCustomKeyEventHandler((event) => this.isForShell(event));
    terminal.onData((keys) => this.type(new TextEncoder().encode(keys)));
    terminal.onBinary((keys) => this.type(Uint8Array.from(keys, (key) => key.charCodeAt(0))));
    terminal.onResize(() => this.sendSize());
    const resized = new ResizeObserver(() => element.clientHeight > 0 && fit.fit());
    resized.observe(element);
    this.stops = [() => resized.disconnect(), theme.follow(() => Object.assign(terminal.options, { theme: colors() }))];
    this.connect();
  }

  /** Shift+Tab leaves the terminal, and Ctrl+C copies what is selected. */
  private isForShell(event: KeyboardEvent): boolean {
    if (event.ctrlKey && event.key === "c" && this.terminal.hasSelection()) {
      setTimeout(() => this.terminal.clearSelection());
      return false;
    }
    return !(event.shiftKey && event.key === "Tab");
  }

  private send(data: string | Uint8Array<ArrayBuffer>) {
    if (this.link?.readyState === WebSocket.OPEN) this.link.send(data);
  }

  private type(keys: Uint8Array<ArrayBuffer>) {
    if (this.replaying && keys[0] === 0x1b) return;
    for (let at = 0; at < keys.length; at += piece) this.send(keys.subarray(at, at + piece));
  }

  private sendSize() {
    this.send(JSON.stringify({ rows: this.terminal.rows, columns: this.terminal.cols }));
  }

  connect() {
    const link = socket(`/api/my/terminals/${this.id}/socket?from=${this.received}`);
    this.link = link;
    let [old, acknowledged] = [0, 0];
    link.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
      if (typeof data !== "string") {
        this.received += data.byteLength;
        const drawn = this.received;
        this.terminal.write(new Uint8Array(data), () => {
          if (this.link !== link) return;
          this.replaying &&= drawn < old;
          if (drawn - acknowledged < piece) return;
          acknowledged = drawn;
          this.send(JSON.stringify({ drawn }));
        });
        return;
      }
      const notice: { from?: number; old?: number; ended?: string } = JSON.parse(data);
      if (notice.from === undefined) {
        this.giveUp();
        this.tell(notice.ended ? { state: "ended", how: notice.ended } : { state: "taken" });
        return;
      }
      if (notice.from !== this.received) this.terminal.write("\x1bc"); // there is a gap, so begin afresh
      [this.received, acknowledged, old, this.pause] = [notice.from, notice.from, notice.old ?? 0, 0];
      this.replaying = notice.from < old;
      this.sendSize();
      this.tell({ state: "open" });
    };
    link.onclose = () => {
      this.tell({ state: "lost" });
      this.pause = Math.min(5000, this.pause * 2 + 250);
      this.timer = setTimeout(() => this.connect(), this.pause);
    };
  }

  focus() {
    this.terminal.focus();
  }

  /** Leaves the screen as it is, and connects no more. */
  giveUp() {
    clearTimeout(this.timer);
    if (this.link) Object.assign(this.link, { onmessage: null, onclose: null }).close();
  }

  close() {
    this.giveUp();
    for (const stop of this.stops) stop();
    this.terminal.dispose();
  }
}
