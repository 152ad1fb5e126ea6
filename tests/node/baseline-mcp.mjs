// The benchmarks' baseline for start-up and memory: a server on the official SDK that has loaded
// what the existing one needs, and offers one tool.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import "ws";
import "yjs";

const server = new McpServer({ name: "baseline", version: "0" });
server.registerTool("session_status", { description: "Says that there is no session." }, () => ({
  content: [{ type: "text", text: "no session" }],
}));
await server.connect(new StdioServerTransport());
