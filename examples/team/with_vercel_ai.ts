// An agent of the Vercel AI SDK whose tools toolhone tunes.
// Each line of standard input is a session's id, a space, and a request.

import { createInterface } from "node:readline";

import { openai } from "@ai-sdk/openai";
import { OpenTelemetry } from "@ai-sdk/otel";
import { trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { generateText, isStepCount, registerTelemetry, tool } from "ai";
import { Loader } from "toolhone-loader"; // toolhone
import { z } from "zod";

const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "shop" }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(new OpenTelemetry());

const model = openai.chat(process.env.MODEL ?? "scripted");
const shop = {
  search_orders: tool({
    description: "Search the orders by a customer's name or by an item.",
    inputSchema: z.object({ query: z.string() }),
    execute: ({ query }) => {
      if (/^\d+$/.test(query)) throw new Error(`No customer or item is called ${query}.`);
      return "Order 1001: one kettle.";
    },
  }),
  track_parcel: tool({
    description: "Get the delivery status of an order's parcel: where it is, and when it will arrive.",
    inputSchema: z.object({ order: z.number() }),
    execute: ({ order }) => `The parcel of order ${order} is at the depot, and arrives tomorrow.`,
  }),
  get_opening_hours: tool({
    description: "Get the hours at which the shop is open.",
    inputSchema: z.object({}),
    execute: () => "From nine to five.",
  }),
};
const loader = new Loader(process.env.TOOLHONE_SERVICE ?? "http://localhost:4318"); // toolhone

for await (const line of createInterface({ input: process.stdin })) {
  const [, session, prompt = ""] = /^(\S+) (.*)/.exec(line) ?? [];
  // The SDK's spans name no session. In one trace with the loader's, they get its session.
  await trace.getTracer("shop").startActiveSpan("request", async (span) => { // toolhone
    const tools = await loader.tools(shop, session); // toolhone
    const answer = generateText({ model, tools, prompt, stopWhen: isStepCount(5) });
    console.log((await answer.finally(() => span.end())).text); // toolhone
  });
}
await provider.shutdown().catch((cause) => console.error(`the last traces were not sent: ${cause}`));
