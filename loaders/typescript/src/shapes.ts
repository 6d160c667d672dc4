// Reads and rewrites a tool in whichever shape its framework gives it, without importing any of them.

/** In the shape of MCP. */
export interface Definition {
  name: string;
  description: string;
  inputSchema: unknown;
  annotations?: unknown;
}

type Fields = Record<string, unknown>;

/** Zod and others give their JSON Schema by the Standard Schema interface, and the AI SDK by a field. */
interface Schema {
  "~standard"?: { jsonSchema?: { input(options: { target: string }): unknown } };
  jsonSchema?: unknown;
}

function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null;
}

async function jsonSchema(given: unknown): Promise<unknown> {
  const schema = (typeof given === "function" && !("~standard" in given) ? given() : given) as Schema | undefined;
  const standard = schema?.["~standard"];
  const plain = standard ? standard.jsonSchema?.input({ target: "draft-07" }) : await (schema?.jsonSchema ?? schema);
  return JSON.parse(JSON.stringify(plain ?? { type: "object" }));
}

/** Nothing for a provider's own tool, or one whose description is worked out at each step. */
export async function definition(given: unknown, key?: string): Promise<Definition | undefined> {
  // OpenAI's chat format has the definition under `function`.
  const tool = isObject(given) && isObject(given.function) ? given.function : given;
  if (!isObject(tool) || tool.type === "provider") return undefined;
  const [name, description] = [key ?? tool.name, tool.description];
  if (typeof name !== "string" || typeof description !== "string") return undefined;
  const inputSchema = await jsonSchema(tool.inputSchema ?? tool.input_schema ?? tool.parameters ?? tool.schema);
  // toolhone promotes no tool unasked that a person must approve.
  const annotations = tool.needsApproval ? { readOnlyHint: false } : tool.annotations;
  return { name, description, inputSchema, annotations };
}

/** A copy, since other sessions share the program's own. */
export function described(tool: unknown, description: string): unknown {
  const fields = tool as Fields;
  const change = isObject(fields.function) ? { function: described(fields.function, description) } : { description };
  return Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, change);
}
