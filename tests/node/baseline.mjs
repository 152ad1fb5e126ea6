// The benchmarks' baseline: the same work with yjs, ws and Node's crypto, which the existing clients
// are built on. `keystroke URL COUNT` prints each keystroke's microseconds from one seat to another;
// `trace URL FILE COUNT` prints the edits a second when each of a recording's first edits is sent.

import crypto from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";

import { WebSocket } from "ws";
import * as Y from "yjs";

import { Kind, Reader, Sealer, Signer, canonical, prefixed, readEnvelope } from "./sealing.mjs";

const [mode, server, ...rest] = process.argv.slice(2);
/** Few enough that the relay never drops the receiver, which shares this thread. */
const IN_FLIGHT = 16;

/** @param {string} query */
async function seat(query) {
  const socket = new WebSocket(`${server}${query}`);
  await once(socket, "open");
  socket.send(canonical({ id: 1, method: "session.hello", params: { display_name: "node" }, v: "selvage/2" }));
  const [answer] = await once(socket, "message");
  return { socket, params: JSON.parse(String(answer)).params, document: new Y.Doc() };
}

const sender = await seat("");
const receiver = await seat(`?room=${sender.params.room_id}&token=${sender.params.token}`);
const sealer = new Sealer(sender.params.room_id, crypto.randomBytes(32));
const signer = new Signer();
const text = sender.document.getText("a");
let outstanding = 0;
let onArrival = () => {};

sender.document.on("update", (update) => {
  outstanding += 1;
  sender.socket.send(sealer.seal(signer, Kind.stream, Buffer.concat([Buffer.from([0, 2]), prefixed(update)])));
});
receiver.document.getText("a").observe((event) => event.delta);
receiver.socket.on("message", (frame, isBinary) => {
  if (!isBinary) return;
  const envelope = readEnvelope(/** @type {Buffer} */ (frame));
  if (!sealer.isSignedBy(envelope, signer.publicKey)) throw new Error("bad_signature");
  Y.applyUpdate(receiver.document, new Reader(sealer.open(envelope).subarray(2)).prefixed());
  outstanding -= 1;
  onArrival();
});

/** @param {number} most */
async function untilOutstanding(most) {
  while (outstanding > most) await new Promise((resolve) => (onArrival = () => resolve(undefined)));
}

if (mode === "keystroke") {
  for (let index = 0; index < Number(rest[0]); index++) {
    await sleep(2);
    const started = performance.now();
    text.insert(index, "x");
    await untilOutstanding(0);
    console.log((performance.now() - started) * 1000);
  }
} else {
  /** @type {{txns: {patches: [number, number, string][]}[]}} */
  const trace = JSON.parse(String(gunzipSync(readFileSync(String(rest[0])))));
  const patches = trace.txns.flatMap((transaction) => transaction.patches).slice(0, Number(rest[1]));
  const started = performance.now();
  for (const [position, deleted, inserted] of patches) {
    sender.document.transact(() => {
      text.delete(position, deleted);
      text.insert(position, inserted);
    });
    await untilOutstanding(IN_FLIGHT);
  }
  await untilOutstanding(0);
  console.log(patches.length / ((performance.now() - started) / 1000));
}
if (String(receiver.document.getText("a")) !== String(text)) throw new Error("the two texts differ");
process.exit(0);
