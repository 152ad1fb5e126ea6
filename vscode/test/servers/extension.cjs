/* global require, exports */
const { LanguageClient } = require("vscode-languageclient/node");

// `pylsp` renames, and formats with ruff.
exports.activate = () => {
  const options = { documentSelector: [{ scheme: "file", language: "python" }] };
  return new LanguageClient("pylsp", { command: "pylsp" }, options).start();
};
