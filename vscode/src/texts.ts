// Read-only documents: the conversation, the room's changes, and proposals and conflicts as diffs.

import * as vscode from "vscode";
import { fileOf } from "./buffers";
import type { Server } from "./server";
import { choose, tell } from "./ui";

type Kind = "proposal" | "conflict";

/** By this name it gets a language whose lines wrap. */
const CHAT = vscode.Uri.from({ scheme: "selvage", path: "/Selvage Conversation" });

export class Texts {
  private readonly texts = new Map<string, string>();
  private readonly changes = new vscode.EventEmitter<vscode.Uri>();

  constructor(private readonly server: Server) {
    for (const scheme of ["selvage", "selvage-proposal", "selvage-conflict"]) {
      vscode.workspace.registerTextDocumentContentProvider(scheme, {
        onDidChange: this.changes.event,
        provideTextDocumentContent: (uri) => this.texts.get(uri.toString()),
      });
    }
    vscode.workspace.onDidCloseTextDocument(({ uri }) => this.texts.delete(uri.toString()));
    let lastMessage = 0;
    server.on("room", ({ seat, last_message }) => {
      if (seat && last_message !== lastMessage && this.texts.has(CHAT.toString())) {
        this.readChat().catch(() => undefined);
      }
      lastMessage = last_message;
    });
  }

  async showChat(): Promise<void> {
    const last = await this.readChat();
    const selection = new vscode.Range(last, 0, last, 0);
    await vscode.window.showTextDocument(CHAT, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true, selection });
  }

  async showChanges(): Promise<void> {
    const lines = await this.server.ask("diff", { name: "" });
    const uri = this.set(vscode.Uri.parse("selvage:/changes.diff"), lines.join("\n"));
    void (lines.length > 0 ? await vscode.window.showTextDocument(uri) : tell("nothing has changed yet"));
  }

  /** Opens a diff for each file. Its URI holds the id, which the buttons in its title then answer. */
  async compare(kind: Kind, given?: string): Promise<void> {
    const pending = this.server.room[`${kind}s`];
    const id = given ?? (await choose(`Review a ${kind}`, pending, ({ line }) => line))?.id;
    if (id === undefined) {
      void (pending.length === 0 && tell(`no ${kind} is waiting`));
      return;
    }
    for (const { path, note, before, after } of (await this.server.ask(kind, { id })).files.reverse()) {
      const side = (fragment: string) => vscode.Uri.from({ scheme: `selvage-${kind}`, path: `/${path}`, query: id, fragment });
      const title = `${path} (${note ? `${note}, ` : ""}${kind} ${id})`;
      const sides = [this.set(side("before"), before), this.set(side("after"), after)];
      await vscode.commands.executeCommand("vscode.diff", ...sides, title, { preview: false });
    }
  }

  /** Answers what a diff shows, and closes the diffs for it. */
  async answer(uri: vscode.Uri | undefined, send: (id: string) => Promise<string | undefined>): Promise<void> {
    const { tabGroups } = vscode.window;
    const shown = uri ?? (tabGroups.activeTabGroup.activeTab && fileOf(tabGroups.activeTabGroup.activeTab));
    const outcome = shown && (await send(shown.query));
    if (outcome) {
      const isAnswered = (tab: vscode.Tab) => fileOf(tab)?.scheme === shown.scheme && fileOf(tab)?.query === shown.query;
      await tabGroups.close(tabGroups.all.flatMap(({ tabs }) => tabs).filter(isAnswered));
      void tell(outcome);
    }
  }

  /** Gives the number of the last line. */
  private async readChat(): Promise<number> {
    const lines = await this.server.ask("conversation", {});
    this.set(CHAT, lines.join("\n") || "Nothing has been said yet.");
    return lines.length;
  }

  private set(uri: vscode.Uri, text: string): vscode.Uri {
    this.texts.set(uri.toString(), text);
    this.changes.fire(uri);
    return uri;
  }
}
