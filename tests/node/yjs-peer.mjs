// One yjs document, driven by the document's tests. Each line of input is `[command, ...arguments]`
// in JSON, and gets one line in answer. Bytes are hexadecimal, and offsets count code points.
import { createInterface } from "node:readline";
import * as Y from "yjs";

let doc = new Y.Doc();

/** @param {Uint8Array} bytes */
const toHex = (bytes) => Buffer.from(bytes).toString("hex");

/** @param {string} hex */
const fromHex = (hex) => Buffer.from(hex, "hex");

/**
 * The yjs index of an offset. Embeds are not counted.
 * @param {string} name
 * @param {number} offset
 */
function toIndex(name, offset) {
  return [...doc.getText(name).toString()].slice(0, offset).join("").length;
}

/**
 * Runs `change` in one transaction, and returns its update.
 * @param {() => void} change
 */
function updateOf(change) {
  let hex = "0000";
  /** @param {Uint8Array} update */
  const keep = (update) => (hex = toHex(update));
  doc.on("update", keep);
  doc.transact(change);
  doc.off("update", keep);
  return hex;
}

/**
 * Writes everything that yjs has besides plain text.
 * @param {string} name
 */
function decorate(name) {
  doc.getText(name).format(1, 2, { bold: true });
  doc.getText(name).insertEmbed(5, { image: "cat.png" });
  const map = doc.getMap("map");
  map.set("replaced", 1);
  map.set("replaced", { list: [-300, 0.5, 0.1, null, true, "😀"] });
  map.set("bytes", new Uint8Array([1, 2]));
  map.set("text", new Y.Text("nested"));
  map.set("element", new Y.XmlElement("p"));
  map.set("document", new Y.Doc());
  doc.getArray("array").push([1, "two", new Y.Map([["three", 3]])]);
}

/** @type {Record<string, (...parameters: any[]) => unknown>} */
const commands = {
  reset(client) {
    doc = new Y.Doc();
    doc.clientID = client;
  },
  apply: (update) => Y.applyUpdate(doc, fromHex(update)),
  stateVector: () => toHex(Y.encodeStateVector(doc)),
  diff: (since) => toHex(Y.encodeStateAsUpdate(doc, fromHex(since))),
  roots: () => [...doc.share.keys()].sort(),
  text: (name) => doc.getText(name).toString(),
  edit: (name, hunks) =>
    updateOf(() => {
      for (const [at, deleted, inserted] of hunks.reverse()) {
        const start = toIndex(name, at);
        doc.getText(name).delete(start, toIndex(name, at + deleted) - start);
        doc.getText(name).insert(start, inserted);
      }
    }),
  anchor: (name, at, assoc) =>
    Y.relativePositionToJSON(
      Y.createRelativePositionFromTypeIndex(doc.getText(name), toIndex(name, at), assoc),
    ),
  resolve(name, anchor) {
    const relative = Y.createRelativePositionFromJSON(anchor);
    const found = Y.createAbsolutePositionFromRelativePosition(relative, doc);
    return found && [...doc.getText(name).toString().slice(0, found.index)].length;
  },
  decorate: (name) => updateOf(() => decorate(name)),
  decorations(name) {
    const parts = JSON.stringify(doc.getText(name).toDelta());
    const kept = ["bold", "cat.png"].filter((word) => parts.includes(word));
    return [kept, doc.getMap("map").toJSON(), doc.getArray("array").toJSON()];
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [command, ...parameters] = JSON.parse(line);
  console.log(JSON.stringify(commands[command](...parameters) ?? null));
}
