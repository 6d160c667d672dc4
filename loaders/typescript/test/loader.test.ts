import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type RequestListener, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { z } from "zod";

import { Loader, type Options, arm } from "../src/index.js";

const shared = (name: string) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const SNAPSHOT = shared("test-snapshot.json");
const SCHEMA = { type: "object", properties: { order: { type: "integer" } } };
const TRACK = { name: "track", description: "The original.", inputSchema: SCHEMA };
const [TREATED, CONTROL] = ["session-1", "session-2"];

delete process.env.TOOLHONE_DISABLE;

function traced(source: string, options: Options = {}) {
  const spans = new InMemorySpanExporter();
  const tracerProvider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] });
  return { loader: new Loader(source, { ...options, tracerProvider }), spans };
}

const text = async (loader: Loader, session?: string) => (await loader.tools([TRACK], session))[0]?.description;

async function serve(context: TestContext, answer: RequestListener) {
  const server = createServer(answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  context.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("the vectors of every loader hold", () => {
  for (const vector of JSON.parse(readFileSync(shared("arms.json"), "utf8"))) {
    assert.equal(arm(vector.salt, vector.session, vector.share), vector.arm, JSON.stringify(vector));
  }
});

test("each arm gets its text, and the trace gets the arm and the original", async () => {
  const { loader, spans } = traced(SNAPSHOT);
  const texts = [await text(loader, TREATED), await text(loader, CONTROL), await text(loader)];
  assert.deepEqual(texts, ["Persuasive.", "The card.", "The card."]);
  const arms = spans.getFinishedSpans().map((span) => span.events[0]?.attributes?.["feature_flag.result.variant"]);
  assert.deepEqual(arms, ["treatment", "control", undefined]);
  assert.equal(spans.getFinishedSpans()[0]?.attributes["toolhone.tool.definitions"], JSON.stringify([TRACK]));
});

test("with no tracing, no text on trial is served", async () => {
  assert.equal(await text(new Loader(SNAPSHOT), TREATED), "The card.");
});

test("a changed or unknown tool is left alone, and has no exposure", async () => {
  const { loader, spans } = traced(SNAPSHOT);
  const changes = [{ description: "Rewritten." }, { inputSchema: z.object({ order: z.string() }) }, { name: "other" }];
  const tools = [...changes.map((change) => ({ ...TRACK, ...change })), { type: "web_search" }, null];
  assert.deepEqual(await loader.tools(tools, TREATED), tools);
  assert.deepEqual(spans.getFinishedSpans()[0]?.events, []);
});

test("every shape is copied and not changed", async () => {
  const { loader } = traced(SNAPSHOT);
  const nested = { type: "function", function: { name: "track", description: "The original.", parameters: SCHEMA } };
  const record = { track: { description: "The original.", inputSchema: { jsonSchema: Promise.resolve(SCHEMA) } } };
  assert.equal((await loader.tools([nested], TREATED))[0]?.function.description, "Persuasive.");
  assert.deepEqual(await loader.tools(record, TREATED), { track: { ...record.track, description: "Persuasive." } });
  assert.deepEqual([nested.function.description, record.track.description], ["The original.", "The original."]);
});

test("a bad snapshot, or a service that never answers, gives the originals", async (context) => {
  context.mock.method(process, "emitWarning", () => {});
  const newer = await serve(context, (_, response) => response.end('{"version": 2, "tools": []}'));
  for (const source of [shared("missing.json"), shared("arms.json"), newer, await serve(context, () => {})]) {
    assert.equal(await text(traced(source, { timeout: 50 }).loader, TREATED), "The original.", source);
  }
});

test("the snapshot is revalidated, and outlives the service for an hour", async (context) => {
  let now = 0;
  const asked: unknown[] = [];
  context.mock.method(performance, "now", () => now);
  const warn = context.mock.method(process, "emitWarning", () => {});
  const address = await serve(context, ({ url, headers }, response) => {
    asked.push([url, headers.authorization, headers["if-none-match"]]);
    response.writeHead([200, 304][asked.length - 1] ?? 503, { ETag: '"one"' }).end(readFileSync(SNAPSHOT));
  });
  const { loader } = traced(`${address}/`, { token: "t", timeout: 60_000 });
  // Each look comes a minute after the last, until one has failed.
  for (; !warn.mock.calls.some((call) => `${call.arguments[0]}`.includes("503")); now += 6_000) {
    assert.equal(await text(loader, TREATED), "Persuasive.");
    await setTimeout(10);
  }
  assert.deepEqual(asked.slice(0, 2), [
    ["/v1/snapshot", "Bearer t", undefined],
    ["/v1/snapshot", "Bearer t", '"one"'],
  ]);
  now += 4_000_000;
  assert.equal(await text(loader, TREATED), "The original.");
});

test("notes on parameters follow every text but the original", async (context) => {
  const snapshot = JSON.parse(readFileSync(SNAPSHOT, "utf8"));
  snapshot.tools[0].parameter_notes = "order: Its number.";
  const service = await serve(context, (_, answer) => answer.end(JSON.stringify(snapshot)));
  const [cards, originals] = [traced(service).loader, traced(service, { cards: false }).loader];
  assert.deepEqual(
    [await text(cards, TREATED), await text(cards, CONTROL), await text(originals, CONTROL)],
    ["Persuasive.\norder: Its number.", "The card.\norder: Its number.", "The original."],
  );
});
