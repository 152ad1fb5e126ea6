// Stands in for a language's own server: it completes one word, and reports how many lines it sees.

import { listen, send } from "./rpc.mjs";

let lines = [""];

/**
 * Offers only what fits the word at the place asked about. Helix shows a late answer for whichever
 * word is typed by then, and on accepting it replaces the earlier word, with or without Selvage.
 * @param {{line: number, character: number}} position
 */
function complete({ line, character }) {
  const word = /[\p{L}\p{N}_]+$/u.exec(lines[line]?.slice(0, character) ?? "")?.[0];
  return ["zebra", "zenith"].filter((label) => word && label.startsWith(word)).map((label) => ({ label }));
}

/** @param {{id?: number, method: string, params: any}} message */
function handle({ id, method, params }) {
  const text = params?.textDocument?.text ?? params?.contentChanges?.[0].text;
  if (text !== undefined) lines = text.split("\n");
  /** @type {Record<string, unknown>} */
  const results = {
    initialize: { capabilities: { textDocumentSync: 1, completionProvider: {}, hoverProvider: true } },
    "textDocument/completion": params?.position && complete(params.position),
    "textDocument/hover": { contents: `the other server sees ${lines.length - 1} lines` },
  };
  if (method === "exit") process.exit(0);
  if (id !== undefined) send({ id, result: results[method] ?? null });
}

listen(handle);
