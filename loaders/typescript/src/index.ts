// Gives an agent's session the tool descriptions that toolhone has published.

import { isDeepStrictEqual } from "node:util";

import { type Attributes, type TracerProvider, isSpanContextValid, trace } from "@opentelemetry/api";

import { arm, trimmed } from "./arm.js";
import { type Definition, definition, described } from "./shapes.js";
import { type Published, type Snapshot, Source, type SourceOptions, warn } from "./source.js";

export { type Arm, arm } from "./arm.js";

export interface Options extends SourceOptions {
  /** With false, the originals stand in for the cards, so only a text that is on trial or was kept changes anything. */
  cards?: boolean;
  /** It defaults to the global one. */
  tracerProvider?: TracerProvider;
}

/** Make one for the process, and call `tools` for each session or each request. */
export class Loader {
  readonly #source: Source;
  readonly #cards: boolean;
  readonly #tracerProvider: TracerProvider | undefined;

  /** `source` is the address of `toolhone serve --http`, the address or path of a `snapshot.json`, or a workspace. */
  constructor(source: string, options: Options = {}) {
    this.#source = new Source(source, options);
    this.#cards = options.cards ?? true;
    this.#tracerProvider = options.tracerProvider;
    if (!isDisabled()) this.#source.startFetching();
  }

  /**
   * The same list or record of tools, with this session's descriptions; on any fault, the originals.
   *
   * Give the id that the session has in your traces. Without one, no text that is on trial is served.
   */
  async tools<Tools extends object>(tools: Tools, session?: string): Promise<Tools> {
    try {
      return isDisabled() ? tools : await this.#load(tools, trimmed(String(session ?? "")));
    } catch (cause) {
      warn("toolhone's texts cannot be loaded, so the originals are served", cause);
      return tools;
    }
  }

  async #load<Tools extends object>(tools: Tools, session: string): Promise<Tools> {
    const [entries, isList] = [Object.entries(tools), Array.isArray(tools)];
    const definitions = await Promise.all(entries.map(([key, tool]) => definition(tool, isList ? undefined : key)));
    const snapshot = await this.#source.snapshot();
    const attributes = {
      "toolhone.tool.definitions": JSON.stringify(definitions.filter(Boolean)),
      "toolhone.session": session || undefined,
    };
    const tracer = (this.#tracerProvider ?? trace).getTracer("toolhone-loader");
    const span = tracer.startSpan("toolhone.load", { attributes });
    try {
      // With no tracing at all, nobody would know of a treatment, so it could not be judged.
      const knownAs = isSpanContextValid(span.spanContext()) ? session : "";
      const chosen = definitions.map((given) => choose(unchanged(snapshot, given), knownAs, this.#cards));
      const loaded = entries.map(([key, tool], at) => {
        const text = chosen[at]?.text;
        return [key, text ? described(tool, text) : tool] as const;
      });
      // Last, so that a fault leaves no exposure to a text that was never served.
      for (const { exposure } of chosen) if (exposure) span.addEvent("feature_flag.evaluation", exposure);
      return (isList ? loaded.map(([, tool]) => tool) : Object.fromEntries(loaded)) as Tools;
    } finally {
      span.end();
    }
  }
}

function isDisabled(): boolean {
  return !["", "0"].includes(process.env.TOOLHONE_DISABLE ?? "");
}

/** The published tool that was made from this very definition. */
function unchanged(snapshot: Snapshot, given: Definition | undefined): Published | undefined {
  const isIt = ({ levels: [{ description, schema }] }: Published) =>
    description === given?.description && isDeepStrictEqual(schema ?? { type: "object" }, given.inputSchema);
  return given && snapshot.get(given.name)?.find(isIt);
}

/** A tool's description, unless it stays as it is, and its exposure if it is on trial. */
function choose(
  published: Published | undefined,
  session: string,
  cards: boolean,
): { text?: string; exposure?: Attributes } {
  if (!published || published.tier === "internal") return {};
  const { levels, persuasion, parameter_notes: notes } = published;
  const whole = (text: string) => (notes && text !== levels[0].description ? `${text}\n${notes}` : text);
  const card = whole(levels[cards ? 1 : 0].description);
  const [text, split] = [persuasion?.text ? whole(persuasion.text) : card, persuasion?.split];
  if (!split) return { text };
  if (!session) return { text: card };
  const side = arm(split.salt, session, split.share);
  const exposure = {
    "feature_flag.provider.name": "toolhone",
    "feature_flag.key": published.tool,
    "feature_flag.version": split.salt,
    "feature_flag.context.id": session,
    "feature_flag.result.variant": side,
    "feature_flag.result.reason": "split",
  };
  return { text: side === "treatment" ? text : card, exposure };
}
