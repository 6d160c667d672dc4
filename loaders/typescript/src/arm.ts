// Which side of a trial a session is on. Rust and Python do the same, so it must never change.

import { createHash } from "node:crypto";

export type Arm = "control" | "treatment";

/** Without Unicode's White_Space around it, which is not quite what `trim` takes away. */
export function trimmed(session: string): string {
  return session.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "");
}

/** The session's arm in the trial with this salt, where `share` of all sessions get the treatment. */
export function arm(salt: string, session: string, share: number): Arm {
  const digest = createHash("sha256").update(`${salt}:${trimmed(session)}`).digest();
  return digest.readUInt32BE(0) / 2 ** 32 < share ? "treatment" : "control";
}
