// Stands in for a language's own server: it completes one word, and reports how many lines it sees.

/** @param {object} message */
function send(message) {
  const body = JSON.stringify({ jsonrpc: "2.0", ...message });
  process.stdout.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
}

let lines = 0;

/** @param {{id?: number, method: string, params: any}} message */
function handle({ id, method, params }) {
  const text = params?.textDocument?.text ?? params?.contentChanges?.[0].text;
  if (text !== undefined) lines = text.split("\n").length - 1;
  /** @type {Record<string, unknown>} */
  const results = {
    initialize: { capabilities: { textDocumentSync: 1, completionProvider: {}, hoverProvider: true } },
    "textDocument/completion": [{ label: "zebra" }, { label: "zenith" }],
    "textDocument/hover": { contents: `the other server sees ${lines} lines` },
  };
  if (method === "exit") process.exit(0);
  if (id !== undefined) send({ id, result: results[method] ?? null });
}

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
