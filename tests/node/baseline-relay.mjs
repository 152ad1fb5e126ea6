// The benchmarks' baseline for the relay: rooms, tokens and a rate limit on `ws`. It prints its
// address, and then copies each seat's binary frames to the others in its room.

import { randomBytes } from "node:crypto";

import { WebSocketServer } from "ws";

const BYTES_A_SECOND = 2 << 20;
const BURST_BYTES = 64 << 20;
const LEAST_CHARGE = 1024;

/** @typedef {{socket: import("ws").WebSocket, peer: {peer_id: string, display_name: string}}} Seat */
/** @type {Map<string, {id: string, token: string, seats: Seat[]}>} */
const rooms = new Map();

/** @param {string} name @param {object} params */
const event = (name, params) => JSON.stringify({ event: name, params, v: "selvage/2" });
/** @param {number} bytes */
const random = (bytes) => randomBytes(bytes).toString("hex");

/** @param {URLSearchParams} query */
function roomFor(query) {
  const named = query.get("room");
  if (named !== null) return rooms.get(named)?.token === query.get("token") ? rooms.get(named) : undefined;
  const id = `r-${random(6)}`;
  return rooms.set(id, { id, token: random(16), seats: [] }).get(id);
}

const server = new WebSocketServer({ host: "127.0.0.1", port: 0, backlog: 4096, maxPayload: 8 << 20 });
server.on("listening", () => console.log(`ws://127.0.0.1:${Object(server.address()).port}/session`));
server.on("connection", (socket, request) => {
  socket.on("error", () => socket.terminate());
  socket.once("message", (hello) => {
    const room = roomFor(new URLSearchParams(request.url?.split("?")[1]));
    if (!room) return socket.close(4001);
    const peer = { peer_id: `p-${random(8)}`, display_name: JSON.parse(String(hello)).params.display_name };
    const params = { room_id: room.id, token: room.token, self: peer, peers: room.seats.map((seat) => seat.peer) };
    socket.send(event(room.seats.length === 0 ? "room.created" : "room.joined", params));
    for (const seat of room.seats) seat.socket.send(event("peer.joined", { peer }));
    room.seats.push({ socket, peer });

    let [budget, refilled] = [BURST_BYTES, performance.now()];
    socket.on("message", (/** @type {Buffer} */ frame, isBinary) => {
      const now = performance.now();
      budget = Math.min(BURST_BYTES, budget + ((now - refilled) * BYTES_A_SECOND) / 1000);
      budget -= Math.max(frame.length, LEAST_CHARGE);
      refilled = now;
      if (budget < 0) return socket.close(1013);
      if (isBinary) for (const seat of room.seats) if (seat.socket !== socket) seat.socket.send(frame);
    });
    socket.on("close", () => {
      room.seats = room.seats.filter((seat) => seat.socket !== socket);
      for (const seat of room.seats) seat.socket.send(event("peer.left", { peer_id: peer.peer_id }));
      if (room.seats.length === 0) rooms.delete(room.id);
    });
  });
});
