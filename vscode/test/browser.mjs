// code-server in Chromium, for the Rust tests. Each line of input is a JSON list of an action and its
// arguments, and is answered by a line. Both programs end when the input does.
import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [codeServer, executablePath, folder] = process.argv.slice(2);
const flags = "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check --disable-workspace-trust";
const env = { ...process.env, EXTENSIONS_GALLERY: "{}" };
const server = spawn(codeServer, flags.split(" "), { env, detached: true, stdio: ["ignore", "pipe", "inherit"] });
process.on("exit", () => process.kill(-server.pid, "SIGKILL"));

const address = new Promise((resolve, reject) => {
  server.on("exit", () => reject(new Error("code-server exited")));
  createInterface(server.stdout).on("line", (line) => {
    const [found] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (found) resolve(found);
  });
});
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, permissions: ["clipboard-read", "clipboard-write"] });
page.setDefaultTimeout(50_000);

const actions = {
  open: async () => void (await page.goto(`${await address}/?folder=${encodeURIComponent(folder)}`, { waitUntil: "commit" })),
  press: (keys) => page.keyboard.press(keys),
  type: (text, delay) => page.keyboard.type(text, { delay }),
  paste: (text) => page.keyboard.insertText(text),
  click: (selector) => page.locator(selector).first().click(),
  wait: (selector) => page.locator(selector).first().waitFor(),
  // The editor keeps its lines in any order, and spells a space as one that does not break.
  text: (selector) =>
    page.locator(selector).evaluateAll((elements) =>
      elements
        .filter((element) => element.checkVisibility())
        .sort((one, other) => one.getBoundingClientRect().top - other.getBoundingClientRect().top)
        .map((element) => element.textContent.replaceAll("\u00a0", " "))
        .join("\n"),
    ),
  evaluate: (code) => page.evaluate(code),
  screenshot: (path) => page.screenshot({ path }).then(() => null),
};
for await (const line of createInterface(process.stdin)) {
  const [action, ...parameters] = JSON.parse(line);
  const answer = await actions[action](...parameters).then(
    (result) => ({ result: result ?? null }),
    (error) => ({ error: String(error) }),
  );
  process.stdout.write(`${JSON.stringify(answer)}\n`);
}
await browser.close();
process.exit();
