const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = () => {
  const [command, ...args] = workspace.getConfiguration("servers").get("command");
  const options = { documentSelector: [{ scheme: "file", language: "python" }] };
  return new LanguageClient("python", { command, args }, options).start();
};
