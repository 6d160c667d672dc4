// Keeps the snapshot at hand. Only a process that has none ever waits for one.

import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";

export interface Published {
  tool: string;
  server: string;
  name: string;
  tier: string;
  parameter_notes?: string;
  levels: [original: Rendering, cards: Rendering, ...others: Rendering[]];
  persuasion: { text: string | null; split: { salt: string; share: number } | null } | null;
}

interface Rendering {
  description: string;
  schema: unknown;
}

/** The published tools, by each name that a program may know them by. */
export type Snapshot = Map<string, Published[]>;

export interface SourceOptions {
  /** The service's token. It defaults to TOOLHONE_TOKEN. */
  token?: string;
  /** The longest wait for a first snapshot, in milliseconds. It defaults to 1,000. */
  timeout?: number;
  /** The time between looks for a newer one, in milliseconds. It defaults to 60,000. */
  refresh?: number;
}

const VERSION = 1;
// Beyond this, a snapshot that cannot be confirmed may have a text that was reverted for its harm.
const LONGEST_UNCONFIRMED = 3_600_000;
// A request that is under way keeps Node from ending, so this is short.
const LONGEST_FETCH = 5_000;

export function warn(message: string, cause: unknown): void {
  process.emitWarning(`${message}: ${cause instanceof Error ? (cause.cause ?? cause.message) : cause}`, "toolhone");
}

function parsed(content: string): Snapshot {
  const { version, tools } = JSON.parse(content) as { version: number; tools: Published[] };
  if (version !== VERSION) throw new Error(`the snapshot has format ${version}; upgrade toolhone-loader`);
  const snapshot: Snapshot = new Map();
  for (const tool of tools) {
    for (const name of [tool.name, `mcp__${tool.server}__${tool.name}`]) {
      snapshot.set(name, [...(snapshot.get(name) ?? []), tool]);
    }
  }
  return snapshot;
}

export class Source {
  readonly #place: string;
  readonly #options: Required<SourceOptions>;
  #snapshot: Snapshot = new Map();
  #tag: string | null = null;
  #hasFailed = false;
  #confirmed = -Infinity;
  #asked = -Infinity;
  #fetching: Promise<void> | undefined;

  constructor(place: string, { token, timeout = 1_000, refresh = 60_000 }: SourceOptions) {
    this.#place = place;
    this.#options = { token: token ?? process.env.TOOLHONE_TOKEN ?? "", timeout, refresh };
  }

  startFetching(): void {
    if (performance.now() - this.#asked >= this.#options.refresh && !this.#fetching) {
      this.#asked = performance.now();
      this.#fetching = this.#fetch().finally(() => (this.#fetching = undefined));
    }
  }

  /** Empty if there is none to be had. */
  async snapshot(): Promise<Snapshot> {
    this.startFetching();
    if (!this.#isUsable() && !this.#hasFailed && this.#fetching) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.max(0, this.#asked + this.#options.timeout - performance.now()));
        void this.#fetching?.then(() => resolve(clearTimeout(timer)));
      });
    }
    return this.#isUsable() ? this.#snapshot : new Map();
  }

  #isUsable(): boolean {
    return performance.now() - this.#confirmed < this.#options.refresh + LONGEST_UNCONFIRMED;
  }

  async #fetch(): Promise<void> {
    try {
      await (/^https?:\/\//.test(this.#place) ? this.#download() : this.#read());
      [this.#confirmed, this.#hasFailed] = [performance.now(), false];
    } catch (cause) {
      if (!this.#hasFailed) warn("toolhone's snapshot cannot be had", cause);
      this.#hasFailed = true;
    }
  }

  async #read(): Promise<void> {
    const isWorkspace = (await stat(this.#place)).isDirectory();
    const file = isWorkspace ? join(this.#place, ".toolhone", "snapshot.json") : this.#place;
    this.#snapshot = parsed(await readFile(file, "utf8"));
  }

  async #download(): Promise<void> {
    const { token, timeout } = this.#options;
    const isFile = new URL(this.#place).pathname.endsWith(".json");
    const url = isFile ? this.#place : this.#place.replace(/(\/v1\/snapshot)?\/*$/, "/v1/snapshot");
    const headers = new Headers();
    if (token && !isFile) headers.set("Authorization", `Bearer ${token.trim()}`);
    if (this.#tag) headers.set("If-None-Match", this.#tag);
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(Math.max(timeout, LONGEST_FETCH)) });
    const content = await response.text();
    if (response.ok) {
      [this.#snapshot, this.#tag] = [parsed(content), response.headers.get("ETag")];
    } else if (response.status === 404 && !isFile) {
      // No night has run yet.
      [this.#snapshot, this.#tag] = [new Map(), null];
    } else if (response.status !== 304) {
      throw new Error(`the answer was ${response.status} ${response.statusText}`);
    }
  }
}
