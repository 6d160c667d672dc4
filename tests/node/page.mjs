// Drives the HTML report that tests/cli/report.rs makes. usage: page.mjs FILE
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const file = process.argv[2];
const executablePath = execSync("command -v chromium || command -v chromium-browser").toString().trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  // Without its content policy, so that only the escaping stands between the texts and the browser.
  writeFileSync(`${file}.bare.html`, readFileSync(file, "utf8").replace(/<meta http-equiv[^>]*>/, ""));
  for (const path of [`${file}.bare.html`, file]) await check(pathToFileURL(path).href);
} finally {
  await browser.close();
}

async function check(address) {
  const page = await browser.newPage();
  const trouble = [];
  await page.route(/^(?!file:|data:)/, (route) => route.abort());
  page.on("request", (request) => request.url() === address || trouble.push(request.url()));
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => message.type() === "error" && trouble.push(message.text()));
  await page.goto(address);
  const names = () => page.locator("#table tbody th button").allTextContents();

  assert.equal(await page.locator("#shown").textContent(), "50 of 2004");
  assert.ok((await page.locator("figure .bars").count()) === 3 && (await page.locator(".plot polygon").count()) === 3);

  // From here on, with the keyboard alone.
  await page.locator("#search").focus();
  await page.keyboard.type("window.HACKED");
  assert.equal((await names()).length, 1);
  for (let presses = 0; presses < 9; presses++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.match(await page.locator(".texts dd:visible").first().textContent(), /^<\/dd><\/script><script>.*\{\{ 7\*191 \}\}/);
  await page.locator("#search").fill("");
  await page.getByRole("button", { name: "Calls" }).press("Enter");
  assert.equal((await names())[0], "s/weather");
  await page.getByRole("button", { name: "Calls" }).press("Enter");
  assert.notEqual((await names())[0], "s/weather");
  await page.locator("#more").press("Enter");
  assert.equal((await names()).length, 200);
  await page.locator("#server").selectOption("s");
  await page.getByRole("button", { name: "s/find_callers" }).press("Enter");
  assert.deepEqual(await page.locator(".texts dt:visible").allTextContents(), ["Original", "Card", "Augmented"]);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await page.locator("#server").selectOption("");
  await page.setViewportSize({ width: 360, height: 740 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= 360), "it scrolls sideways on a phone");

  assert.equal(await page.evaluate(() => window.hacked), undefined);
  assert.deepEqual([await page.locator("script").count(), await page.locator("img, #injected").count()], [1, 0]);
  assert.deepEqual(trouble, []);
}
