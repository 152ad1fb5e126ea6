// Builds dist/extension.js, which is committed so that building Selvage needs no Node.
// With --check it only fails if that file is not current.
import { readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { buildSync } from "esbuild";

const outfile = "dist/extension.js";
const licence = readFileSync("node_modules/vscode-jsonrpc/License.txt", "utf8").replaceAll("\r", "").trim();
const [{ text }] = buildSync({
  entryPoints: ["src/extension.ts"],
  outfile,
  bundle: true,
  minify: true,
  lineLimit: 200,
  platform: "node",
  target: "node20",
  external: ["vscode"],
  banner: { js: `/* Built from ../src by \`npm run build\`. It includes vscode-jsonrpc:\n\n${licence}\n*/` },
  write: false,
}).outputFiles;

if (!process.argv.includes("--check")) {
  writeFileSync(outfile, text);
} else if (readFileSync(outfile, "utf8") !== text) {
  process.stderr.write(`vscode/${outfile} is not current; run \`npm run --prefix vscode build\`\n`);
  process.exitCode = 1;
}
