// The sealed frames of `selvage/2`, written from the specification alone.

import crypto from "node:crypto";

export const Kind = Object.freeze({ stream: 0, state: 1, closing: 2, holds: 3, announcement: 4 });

const TAG_BYTES = 16;

/** Seals and opens the frames of one room. */
export class Sealer {
  /**
   * @param {string} roomId
   * @param {Uint8Array} roomKey
   */
  constructor(roomId, roomKey) {
    this.roomId = Buffer.from(roomId);
    this.frameKey = Buffer.from(crypto.hkdfSync("sha256", roomKey, this.roomId, "selvage/2 frame", 32));
  }

  /**
   * @param {Signer} signer
   * @param {number} kind
   * @param {Uint8Array} plaintext
   */
  seal(signer, kind, plaintext) {
    const { id } = signer.publicKey;
    const nonce = crypto.randomBytes(12);
    const associated = this.#associatedData(kind, id);
    const cipher = crypto.createCipheriv("aes-256-gcm", this.frameKey, nonce).setAAD(associated);
    const ciphertext = Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
    const counter = varUint(++signer.counter);
    const signed = Buffer.concat([associated, counter, prefixed(nonce), prefixed(ciphertext)]);
    const signature = crypto.sign(null, signed, signer.privateKey);
    return Buffer.concat([id, varUint(kind), varUint(0), counter, nonce, prefixed(ciphertext), signature]);
  }

  /**
   * @param {Envelope} envelope
   * @param {PublicKey} key
   */
  isSignedBy({ keyId, kind, counter, nonce, ciphertext, signature }, key) {
    const parts = [this.#associatedData(kind, keyId), varUint(counter), prefixed(nonce), prefixed(ciphertext)];
    return key.id.equals(keyId) && crypto.verify(null, Buffer.concat(parts), key.object, signature);
  }

  /**
   * Decrypts, and throws if the frame is not of this room. It does not check the signature.
   * @param {Envelope} envelope
   */
  open({ keyId, kind, nonce, ciphertext }) {
    const decipher = crypto.createDecipheriv("aes-256-gcm", this.frameKey, nonce);
    decipher.setAAD(this.#associatedData(kind, keyId)).setAuthTag(ciphertext.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(ciphertext.subarray(0, -TAG_BYTES)), decipher.final()]);
  }

  /**
   * @param {number} kind
   * @param {Uint8Array} keyId
   */
  #associatedData(kind, keyId) {
    const version = Buffer.from("selvage/2");
    return Buffer.concat([prefixed(version), prefixed(this.roomId), varUint(kind), varUint(0), prefixed(keyId)]);
  }
}

/** An Ed25519 public key. */
export class PublicKey {
  /** @param {string} text Unpadded base64url. */
  constructor(text) {
    this.text = text;
    this.object = crypto.createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x: text }, format: "jwk" });
    this.id = crypto.createHash("sha256").update(Buffer.from(text, "base64url")).digest().subarray(0, 8);
  }
}

/** A new key pair, with the counter of what it has signed. */
export class Signer {
  constructor() {
    const { publicKey, privateKey } = crypto.generateKeyPairSync("ed25519");
    this.privateKey = privateKey;
    this.publicKey = new PublicKey(String(publicKey.export({ format: "jwk" }).x));
    this.counter = 0;
  }
}

/** @typedef {ReturnType<typeof readEnvelope>} Envelope */

/**
 * Splits a binary frame into its fields, and throws if it has too few bytes or too many.
 * @param {Buffer} frame
 */
export function readEnvelope(frame) {
  const reader = new Reader(frame);
  const envelope = {
    keyId: reader.take(8),
    kind: reader.varUint(),
    epoch: reader.varUint(),
    counter: reader.varUint(),
    nonce: reader.take(12),
    ciphertext: reader.prefixed(),
    signature: reader.take(64),
  };
  if (!reader.isAtEnd()) throw new Error("bad_envelope");
  return envelope;
}

/** Reads the wire's numbers and byte strings in order. */
export class Reader {
  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.rest = bytes;
  }

  isAtEnd() {
    return this.rest.length === 0;
  }

  /** @param {number} length */
  take(length) {
    if (length > this.rest.length) throw new Error("bad_envelope");
    const taken = this.rest.subarray(0, length);
    this.rest = this.rest.subarray(length);
    return taken;
  }

  varUint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.take(1).readUInt8();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  prefixed() {
    return this.take(this.varUint());
  }
}

/** @param {number} value */
export function varUint(value) {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push((value % 128) + 128);
  return Buffer.from([...bytes, value]);
}

/** @param {Uint8Array} bytes */
export function prefixed(bytes) {
  return Buffer.concat([varUint(bytes.length), bytes]);
}

/**
 * JSON with its members sorted by name at every depth.
 * @param {unknown} value
 */
export function canonical(value) {
  return JSON.stringify(value, (_, member) =>
    member && typeof member === "object" && !Array.isArray(member)
      ? Object.fromEntries(Object.entries(member).sort(([one], [other]) => (one < other ? -1 : 1)))
      : member,
  );
}
