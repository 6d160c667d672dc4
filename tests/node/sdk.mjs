// Prints all that the official SDK's client sees of a reference server.
// usage: sdk.mjs everything|filesystem FOLDER COMMAND...
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [kind, folder, command, ...args] = process.argv.slice(2);
const seen = { asked: [], progress: [], results: {} };
const client = new Client({ name: "test", version: "1" }, { capabilities: { sampling: {}, elicitation: {}, roots: {} } });
const answer = (schema, result) =>
  client.setRequestHandler(schema, (request) => {
    seen.asked.push({ method: request.method, params: request.params });
    return result;
  });
answer(types.CreateMessageRequestSchema, { model: "none", role: "assistant", content: { type: "text", text: "sampled" } });
answer(types.ElicitRequestSchema, { action: "decline" });
client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(folder).href }] }));
const listChanged = new Promise((resolve) => client.setNotificationHandler(types.ToolListChangedNotificationSchema, resolve));
await client.connect(new StdioClientTransport({ command, args, stderr: "ignore" }));

const note = async (name, promise) => {
  seen.results[name] = await promise.catch((error) => ({ thrown: error.message }));
};
const call = (name, values, options, label = name) => note(label, client.callTool({ name, arguments: values }, undefined, options));

// This server adds tools once it knows what the client can do.
if (kind === "everything") await listChanged;
await note("ping", client.ping());
seen.server = [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()];
seen.tools = (await client.listTools()).tools;
await call("no_such_tool", {});
if (kind === "everything") {
  await call("echo", { message: "héllo\n世界" });
  await call("get-sum", { a: 1e21, b: 0.1 });
  await call("get-sum", { a: "one" }, undefined, "invalid");
  await call("get-tiny-image", {});
  await call("get-structured-content", { location: "Chicago" });
  await call("get-annotated-message", { messageType: "error", includeImage: true });
  await call("trigger-sampling-request", { prompt: "hi" });
  await call("trigger-elicitation-request", {});
  // The SDK may handle the result before the last notification, so only the first two are compared.
  const onprogress = (step) => step.progress < 3 && seen.progress.push(step);
  await call("trigger-long-running-operation", { duration: 0.9, steps: 3 }, { onprogress });
  await call("trigger-long-running-operation", { duration: 1, steps: 1 }, { signal: AbortSignal.timeout(100) }, "cancelled");
  await note("resources", client.listResources());
  await note("resource", client.readResource({ uri: seen.results.resources.resources[0].uri }));
  await note("templates", client.listResourceTemplates());
  await note("prompts", client.listPrompts());
  await note("prompt", client.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }));
} else {
  const path = `${folder}/note.txt`;
  await call("write_file", { path, content: "ünï\n".repeat(50000) });
  await call("read_text_file", { path });
  await call("list_directory", { path: folder });
  await call("read_text_file", { path: `${folder}/missing` }, undefined, "missing");
  await call("read_text_file", {}, undefined, "invalid");
}
await client.close();
console.log(JSON.stringify(seen));
