// Taking the editor along when someone moves an open file. No API renames a document whose file has
// already moved, so the new file is opened and the old tab is closed.

import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import type { Buffer } from "./buffer";
import { type Buffers, fileOf } from "./buffers";
import type { Server } from "./server";
import { warnOfFailure } from "./ui";

const PATIENCE_MS = 10_000;
/** VS Code drops or misplaces keys while it changes tabs. Until a pause, the old tab types into the new file. */
const TYPING_PAUSE_MS = 700;

export function followMoves(server: Server, buffers: Buffers): void {
  const underWay = new Set<Buffer>();
  const follow = (buffer: Buffer | undefined) => {
    if (buffer?.movedTo && !underWay.has(buffer)) {
      underWay.add(buffer);
      void reopen(buffer)
        .catch(warnOfFailure)
        .finally(() => underWay.delete(buffer));
    }
  };
  server.on("moved", ({ buffer: id, file }) => {
    const buffer = buffers.byId(id);
    Object.assign(buffer ?? {}, { movedTo: file === buffer?.document.uri.fsPath ? undefined : file });
    follow(buffer);
  });
  vscode.window.onDidChangeActiveTextEditor(() => follow(buffers.active));
  vscode.workspace.onDidSaveTextDocument((document) => follow(buffers.of(document)));
}

async function reopen(buffer: Buffer): Promise<void> {
  const old = buffer.document;
  const { window, commands } = vscode;
  const oldTabs = () => window.tabGroups.all.flatMap(({ tabs }) => tabs).filter((tab) => isOf(tab, old.uri));
  // A mirror hears of the move before its disk has it, and the file may move again meanwhile.
  const target = () => (buffer.movedTo ? vscode.Uri.file(buffer.movedTo) : old.uri);
  const exists = () => vscode.workspace.fs.stat(target()).then(Boolean, () => false);
  for (const end = Date.now() + PATIENCE_MS; !(await exists()) && Date.now() < end; ) {
    await pause(50);
  }
  while (Date.now() - buffer.changedAt < TYPING_PAUSE_MS) {
    await pause(50);
  }
  if (!buffer.movedTo) {
    return;
  }
  const uri = target();
  const moved = await vscode.workspace.openTextDocument(uri);
  const editor = window.activeTextEditor;
  if (editor?.document === old) {
    const { viewColumn } = editor;
    await window.showTextDocument(moved, { viewColumn, selection: editor.selection, preview: false });
    // Only the active editor can drop its changes unasked. The room has them, under the new name.
    if (old.isDirty && oldTabs().length > 0) {
      await window.showTextDocument(old, { viewColumn });
      if (window.activeTextEditor?.document === old) {
        await commands.executeCommand("workbench.action.revertAndCloseActiveEditor");
      }
    }
  } else if (old.isDirty) {
    // It waits until it is active, so that no typing meant for another file strays into it.
    return;
  } else {
    const viewColumn = oldTabs()[0]?.group.viewColumn;
    await commands.executeCommand("vscode.open", uri, { viewColumn, background: true, preview: false });
  }
  await window.tabGroups.close(oldTabs(), true);
}

function isOf(tab: vscode.Tab, uri: vscode.Uri): boolean {
  return fileOf(tab)?.toString() === uri.toString();
}
