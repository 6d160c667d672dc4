#!/usr/bin/env node
// Starts the program from this platform's package, which npm installs as an optional dependency.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  process.stderr.write(`error: ${message}\n`);
  process.exit(1);
}

/** @returns {string} */
function program() {
  const name = `toolhone-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/toolhone${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${name} is missing. Install toolhone with its optional dependencies, or build it with cargo`);
  }
}

const child = spawn(program(), process.argv.slice(2), { stdio: "inherit" });
/** @type {NodeJS.Signals[]} */
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
for (const signal of signals) process.on(signal, () => child.kill(signal));
child.on("error", (cause) => fail(`cannot start toolhone: ${cause.message}. Build it with cargo`));
child.on("exit", (status, signal) => {
  if (!signal) process.exit(status);
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
