// Stands in for a server that edits by position and names no version, as many do. Its argument is a
// file: while that exists, formatting and renaming wait, and leave a second file to say so.

import { existsSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import { listen, send } from "./rpc.mjs";

const gate = process.argv[2] ?? "";
/** @type {Map<string, string>} */
const texts = new Map();

/**
 * @param {number} line
 * @param {number} start
 * @param {number} end
 * @param {string} newText
 */
const edit = (line, start, end, newText) => ({
  range: { start: { line, character: start }, end: { line, character: end } },
  newText,
});

/**
 * @param {string} text
 * @param {RegExp} pattern
 * @param {string} newText
 */
const replaceAll = (text, pattern, newText) =>
  text
    .split("\n")
    .flatMap((row, line) => [...row.matchAll(pattern)].map((it) => edit(line, it.index, it.index + it[0].length, newText)));

/**
 * @param {string} method
 * @param {any} params
 */
function answer(method, params) {
  const uri = params?.textDocument?.uri;
  const text = texts.get(uri) ?? "";
  switch (method) {
    case "initialize":
      return {
        capabilities: {
          textDocumentSync: 1,
          documentFormattingProvider: true,
          renameProvider: true,
          codeActionProvider: true,
          completionProvider: {},
          workspace: { fileOperations: { willRename: { filters: [{ pattern: { glob: "**/*.md" } }] } } },
        },
      };
    case "textDocument/formatting": {
      const end = { line: text.split("\n").length - 1, character: 0 };
      return [{ range: { start: { line: 0, character: 0 }, end }, newText: text.replace(/,(?=\S)/g, ", ") }];
    }
    case "textDocument/rename":
      return { changes: { [uri]: replaceAll(text, /total/g, params.newName) } };
    case "textDocument/codeAction":
      return [{ title: "Use min", kind: "quickfix", edit: { changes: { [uri]: replaceAll(text, /max/g, "min") } } }];
    case "textDocument/completion": {
      const { line, character } = params.position;
      const typed = /(?<= )ze\w*$/.exec(text.split("\n")[line]?.slice(0, character) ?? "");
      const start = typed?.index ?? 0;
      const item = (/** @type {string} */ label) => ({ label, textEdit: edit(line, start, character, label) });
      return typed ? ["zebra", "zenith"].map(item) : [];
    }
    case "workspace/willRenameFiles": {
      const { oldUri, newUri } = params.files[0];
      return { changes: { [oldUri]: [edit(0, 0, 0, `moved to ${newUri}\n`)] } };
    }
    default:
      return null;
  }
}

listen(async ({ id, method, params }) => {
  const text = params?.textDocument?.text ?? params?.contentChanges?.[0].text;
  if (text !== undefined) texts.set(params.textDocument.uri, text);
  if (method === "exit") process.exit(0);
  if (id === undefined) return;
  const result = answer(method, params);
  while (["textDocument/formatting", "textDocument/rename"].includes(method) && existsSync(gate)) {
    writeFileSync(`${gate}.reached`, "");
    await setTimeout(20);
  }
  send({ id, result });
});
