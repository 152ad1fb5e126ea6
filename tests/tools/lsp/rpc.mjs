// JSON-RPC on standard input and output, for the language servers that stand in for real ones.

/** @param {object} message */
export function send(message) {
  const body = JSON.stringify({ jsonrpc: "2.0", ...message });
  process.stdout.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
}

/** @param {(message: {id?: number, method: string, params: any}) => unknown} handle */
export function listen(handle) {
  let unread = Buffer.alloc(0);
  process.stdin.on("data", (/** @type {Buffer} */ chunk) => {
    unread = Buffer.concat([unread, chunk]);
    for (let start; (start = unread.indexOf("\r\n\r\n") + 4) >= 4; ) {
      const end = start + Number(/content-length: (\d+)/i.exec(unread.toString("latin1", 0, start))?.[1]);
      if (unread.length < end) return;
      handle(JSON.parse(unread.toString("utf8", start, end)));
      unread = unread.subarray(end);
    }
  });
}
