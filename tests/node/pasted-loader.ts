// The loader that the first release told teams to paste. It must go on working.

import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

export function load(state: string, session: string): Record<string, string> {
  const time = new Date().toISOString();
  const texts: Record<string, string> = {};
  const { tools } = JSON.parse(readFileSync(`${state}/snapshot.json`, "utf8"));
  mkdirSync(`${state}/journal`, { recursive: true });
  for (const { tool, tier, persuasion, levels } of tools) {
    if (tier === "internal") continue;
    let arm = "treatment";
    if (persuasion?.split) {
      const { salt, share } = persuasion.split;
      const digest = createHash("sha256").update(`${salt}:${session}`).digest();
      if (digest.readUInt32BE(0) / 2 ** 32 >= share) arm = "control";
      const entry = { toolhone: 1, kind: "exposure", time, session, trial: salt, tool, arm };
      const file = `${state}/journal/${time.slice(0, 10)}-${randomUUID()}.jsonl`;
      writeFileSync(file, JSON.stringify(entry));
    }
    texts[tool] = (arm === "treatment" && persuasion?.text) || levels[1].description;
  }
  return texts;
}

console.log(JSON.stringify(load(".toolhone", process.argv[2])));
