// A `selvage/2` peer without the team layer, which behaves as the other Selvage clients do.
//
//   node foreign-peer.mjs host SERVER FILES_AS_JSON
//   node foreign-peer.mjs guest|viewer INVITE
//
// Each line of standard input is `[method, ...arguments]` for `ForeignPeer`, and gets a line of JSON.

import crypto from "node:crypto";
import readline from "node:readline";
import WebSocket from "ws";
import * as Y from "yjs";

import { Kind, PublicKey, Reader, Sealer, Signer, canonical, prefixed, readEnvelope, varUint } from "./sealing.mjs";

const [SYNC, AWARENESS] = [0, 1];
const [STEP_1, STEP_2, UPDATE] = [0, 1, 2];
const REMOTE = "remote";

/** @typedef {{ issued: number, listing: string[], peers: Record<string, { peer_id: string, role: string }> }} State */

class ForeignPeer {
  #document = new Y.Doc();
  #session = new Signer();
  /** @type {Sealer | undefined} */
  #sealer;
  /** @type {State} */
  #state = { issued: 0, listing: [], peers: {} };
  /** @type {Map<string, number>} The last counter accepted from each key. */
  #marks = new Map();
  /** @type {Set<string>} */
  #roster = new Set();
  /** @type {Set<string>} */
  #holds = new Set();
  /** @type {string[]} Anything that a client without the team layer would trip over. */
  #disturbances = [];
  #seat = "";
  #invite = "";
  #awarenessClock = 0;
  #teamMessages = 0;
  #answers = 0;
  #isClosed = false;
  #role;
  #files;
  #socket;
  #roomKey;
  #hostKey;
  #hostSigner = new Signer();

  /**
   * @param {string} role
   * @param {string} address
   * @param {Record<string, string>} files What a host has on its disk.
   */
  constructor(role, address, files) {
    const [url = "", fragment] = address.split("#");
    const keys = new URLSearchParams(fragment);
    this.#role = role;
    this.#files = files;
    this.#roomKey = fragment ? Buffer.from(keys.get("k") ?? "", "base64url") : crypto.randomBytes(32);
    this.#hostKey = fragment ? new PublicKey(keys.get("h") ?? "") : this.#hostSigner.publicKey;
    this.#socket = new WebSocket(url);
    this.#socket.on("open", () => {
      const params = { awareness_client_id: this.#document.clientID, display_name: `foreign ${role}` };
      this.#socket.send(canonical({ id: 1, method: "session.hello", params, v: "selvage/2" }));
    });
    this.#socket.on("close", (code) => this.#isClosed || this.#disturbances.push(`dropped with ${code}`));
    this.#socket.on("message", (/** @type {Buffer} */ data, isBinary) => {
      try {
        if (isBinary) this.#receiveFrame(data);
        else this.#receiveEvent(JSON.parse(data.toString()));
      } catch (error) {
        this.#disturbances.push(String(error));
      }
    });
    this.#document.on("update", (update, origin) => {
      if (origin !== REMOTE) this.#send(Kind.stream, syncMessage(UPDATE, update));
    });
  }

  report() {
    return {
      invite: this.#invite,
      role: this.#grantedRole() ?? null,
      listing: this.#state.listing,
      roots: [...this.#document.share.keys()].sort(),
      isClosed: this.#isClosed,
      teamMessages: this.#teamMessages,
      disturbances: this.#disturbances,
    };
  }

  /** @param {string} path */
  text(path) {
    return this.#document.share.has(path) ? this.#document.getText(path).toString() : null;
  }

  /** @param {string} path */
  hold(path) {
    this.#holds.add(path);
    this.#showPresence();
  }

  /**
   * Goes out as a deletion and then an insertion. Like the other clients, it does not wait for the text.
   * @param {string} path
   * @param {string} old
   * @param {string} replacement
   */
  replace(path, old, replacement) {
    const text = this.#document.getText(path);
    const at = text.toString().indexOf(old);
    text.delete(at, old.length);
    text.insert(at, replacement);
  }

  /**
   * Sends one frame that has awareness, then many requests, and then an edit if there is text for one.
   * @param {string} path
   * @param {string} inserted
   */
  sendCrowdedFrame(path, inserted) {
    const scratch = new Y.Doc();
    scratch.getText(path).insert(0, inserted);
    const requests = Array.from({ length: 100 }, () => syncMessage(STEP_1, Y.encodeStateVector(new Y.Doc())));
    const edit = inserted ? [syncMessage(UPDATE, Y.encodeStateAsUpdate(scratch))] : [];
    this.#send(Kind.stream, Buffer.concat([this.#awareness(), ...requests, ...edit]));
  }

  /** How many SyncStep2 messages have come. */
  answers() {
    return this.#answers;
  }

  /** @param {Record<string, string>} files */
  setFiles(files) {
    this.#files = files;
    this.#publishState();
  }

  /** @param {{ event?: string, params: any }} message */
  #receiveEvent({ event, params }) {
    if (event === "room.created" || event === "room.joined") {
      this.#seat = params.self.peer_id;
      this.#sealer = new Sealer(params.room_id, this.#roomKey);
      for (const peer of params.peers) this.#roster.add(peer.peer_id);
      setInterval(() => this.#showPresence(), params.keepalive.awareness_renew_ms);
      if (this.#role !== "host") return this.#announce();
      const keys = `k=${this.#roomKey.toString("base64url")}&h=${this.#hostKey.text}`;
      this.#invite = `${this.#socket.url}?room=${params.room_id}&token=${params.token}#${keys}`;
      this.#state.peers[this.#session.publicKey.text] = { peer_id: this.#seat, role: "host" };
    } else if (event === "peer.joined") {
      this.#roster.add(params.peer.peer_id);
    } else if (event === "peer.left") {
      this.#roster.delete(params.peer_id);
    } else if (event === "session.error") {
      throw new Error(params.code);
    }
    if (this.#role === "host") this.#publishState();
    this.#showPresence();
  }

  /** @param {Buffer} frame */
  #receiveFrame(frame) {
    const envelope = readEnvelope(frame);
    const sealer = /** @type {Sealer} */ (this.#sealer);
    if (envelope.kind > Kind.announcement || envelope.epoch !== 0) throw new Error("unknown_kind");
    const plaintext = sealer.open(envelope);
    const payload = envelope.kind === Kind.stream ? {} : JSON.parse(plaintext.toString());
    if (envelope.kind === Kind.state || envelope.kind === Kind.closing) {
      if (!sealer.isSignedBy(envelope, this.#hostKey)) throw new Error("bad_signature");
      if (payload.issued <= this.#state.issued) return;
      if (payload.closing) this.#isClosed = true;
      else this.#applyState(payload);
      return;
    }

    const candidates = envelope.kind === Kind.announcement ? [payload.key] : Object.keys(this.#state.peers);
    const signer = candidates.map((text) => new PublicKey(text)).find((key) => key.id.equals(envelope.keyId));
    // Healthy rooms have these: a newcomer hears the others before its first state.
    if (!signer) return;
    if (envelope.counter <= (this.#marks.get(signer.text) ?? 0)) throw new Error("replayed_counter");
    if (!sealer.isSignedBy(envelope, signer)) throw new Error("bad_signature");
    this.#marks.set(signer.text, envelope.counter);
    if (envelope.kind === Kind.stream) this.#receiveStream(new Reader(plaintext), signer.text);
    else if (this.#role !== "host") return;
    else if (envelope.kind === Kind.holds) payload.holds.forEach((/** @type {string} */ path) => this.#seed(path));
    else this.#commit(payload);
  }

  /**
   * @param {Reader} reader
   * @param {string} signer
   */
  #receiveStream(reader, signer) {
    while (!reader.isAtEnd()) {
      const type = reader.varUint();
      if (type === AWARENESS) {
        checkAwareness(new Reader(reader.prefixed()));
      } else if (type !== SYNC) {
        this.#teamMessages += 1;
        return;
      } else if (reader.rest[0] === STEP_1) {
        reader.varUint();
        const answer = syncMessage(STEP_2, Y.encodeStateAsUpdate(this.#document, reader.prefixed()));
        if (this.#role !== "viewer") this.#send(Kind.stream, answer);
      } else {
        if (this.#state.peers[signer]?.role === "viewer") throw new Error("unauthorised_content");
        if (reader.varUint() === STEP_2) this.#answers += 1;
        Y.applyUpdate(this.#document, reader.prefixed(), REMOTE);
      }
    }
  }

  /** @param {State} state */
  #applyState(state) {
    const roles = Object.values(state.peers).map((peer) => peer.role);
    if (!roles.every((role) => ["host", "guest", "viewer"].includes(role))) throw new Error("bad_payload");
    if (String(state.listing) !== String([...state.listing].sort())) throw new Error("an unsorted listing");
    const wasCommitted = this.#grantedRole();
    this.#state = state;
    if (!this.#grantedRole()) return this.#announce();
    if (wasCommitted) return;
    this.#send(Kind.stream, syncMessage(STEP_1, Y.encodeStateVector(this.#document)));
    this.#showPresence();
  }

  #announce() {
    const key = this.#session.publicKey.text;
    this.#seal(this.#session, Kind.announcement, Buffer.from(canonical({ key, role: this.#role })));
  }

  /** @param {{ key: string, role?: string }} announcement */
  #commit({ key, role = "guest" }) {
    if (!["guest", "viewer"].includes(role)) throw new Error("bad_payload");
    const labelled = Object.values(this.#state.peers).map((peer) => peer.peer_id);
    const keyless = [...this.#roster].find((seat) => !labelled.includes(seat));
    this.#state.peers[key] ??= { peer_id: keyless ?? this.#seat, role };
    this.#publishState();
  }

  #publishState() {
    const seats = new Set([this.#seat, ...this.#roster]);
    const peers = Object.fromEntries(Object.entries(this.#state.peers).filter(([, peer]) => seats.has(peer.peer_id)));
    this.#state = { issued: this.#state.issued + 1, listing: Object.keys(this.#files).sort(), peers };
    this.#seal(this.#hostSigner, Kind.state, Buffer.from(canonical(this.#state)));
  }

  /** @param {string} path */
  #seed(path) {
    const contents = this.#files[path];
    if (contents === undefined || this.#document.share.has(path)) return;
    const text = this.#document.getText(path);
    this.#document.transact(() => {
      text.insert(0, contents || "x");
      if (!contents) text.delete(0, 1);
    });
  }

  #showPresence() {
    this.#send(Kind.stream, this.#awareness());
    this.#send(Kind.holds, Buffer.from(canonical({ holds: [...this.#holds] })));
  }

  #awareness() {
    const state = prefixed(Buffer.from(JSON.stringify({ path: [...this.#holds].at(-1) })));
    const entry = [varUint(1), varUint(this.#document.clientID), varUint(++this.#awarenessClock), state];
    return Buffer.concat([varUint(AWARENESS), prefixed(Buffer.concat(entry))]);
  }

  #grantedRole() {
    return this.#state.peers[this.#session.publicKey.text]?.role;
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} plaintext
   */
  #send(kind, plaintext) {
    if (this.#grantedRole()) this.#seal(this.#session, kind, plaintext);
  }

  /**
   * @param {Signer} signer
   * @param {number} kind
   * @param {Uint8Array} plaintext
   */
  #seal(signer, kind, plaintext) {
    if (this.#sealer) this.#socket.send(this.#sealer.seal(signer, kind, plaintext));
  }
}

/**
 * @param {number} step
 * @param {Uint8Array} body
 */
function syncMessage(step, body) {
  return Buffer.concat([varUint(SYNC), varUint(step), prefixed(body)]);
}

/**
 * Throws on an entry that y-protocols could not read, or would never apply.
 * @param {Reader} reader
 */
function checkAwareness(reader) {
  for (let count = reader.varUint(); count > 0; count--) {
    reader.varUint();
    if (reader.varUint() === 0) throw new Error("an awareness clock of 0");
    JSON.parse(reader.prefixed().toString());
  }
}

const [role = "", address = "", files = "{}"] = process.argv.slice(2);
const peer = /** @type {any} */ (new ForeignPeer(role, address, JSON.parse(files)));
for await (const line of readline.createInterface({ input: process.stdin })) {
  const [method, ...parameters] = JSON.parse(line);
  console.log(JSON.stringify(peer[method](...parameters) ?? null));
}
process.exit();
