// VS Code's own commands that need the room's edits to wait, or the file made ready.

import * as vscode from "vscode";
import type { Buffers } from "./buffers";
import { warnOfFailure } from "./ui";

type Run = () => Thenable<unknown>;

export function guardTools(buffers: Buffers): void {
  const { hold } = buffers;
  // VS Code gives up a format or a rename at any change.
  const undisturbed = (run: Run) =>
    hold.during(async () => {
      await buffers.active?.catchUp().catch(() => undefined);
      await run();
    });
  // VS Code waits only briefly for those whom it tells of a save, and tells nobody of one without formatting.
  const save = (run: Run) =>
    undisturbed(async () => {
      await buffers.active?.prepareWrite();
      await run();
    });
  // The command ends before its edits are made, and VS Code makes them whatever has changed in between.
  const rename = (run: Run) => undisturbed(() => run().then(() => hold.awaitChange()));

  takeOver(buffers, "editor.action.rename", rename);
  takeOver(buffers, "workbench.action.files.saveWithoutFormatting", save);
  // These two only get their keys, since a command that is taken over may miss a quick second press.
  for (const [name, command, around] of [
    ["selvage.save", "workbench.action.files.save", save],
    ["selvage.format", "editor.action.formatDocument", undisturbed],
  ] as const) {
    vscode.commands.registerCommand(name, () => around(() => vscode.commands.executeCommand(command)));
  }
  vscode.languages.registerCodeActionsProvider({ scheme: "file" }, {
    provideCodeActions: (document, _, { triggerKind, only }) => {
      // One kind is asked for on saving, where no menu opens and VS Code checks the version itself.
      if (buffers.of(document)?.isShared && triggerKind === vscode.CodeActionTriggerKind.Invoke && !only) {
        hold.awaitChange();
      }
      return [];
    },
  });
}

/** While the active document is shared, `around` runs in place of a command, and is given the real one. */
function takeOver(buffers: Buffers, command: string, around: (run: Run) => Promise<void>): void {
  let registration: vscode.Disposable | undefined;
  let isRunning = false;
  const handle = async (...parameters: unknown[]) => {
    isRunning = true;
    update();
    await around(() => vscode.commands.executeCommand(command, ...parameters)).catch(warnOfFailure);
    isRunning = false;
    update();
  };
  const update = () => {
    if (isRunning || !buffers.active?.isShared) {
      registration?.dispose();
      registration = undefined;
      return;
    }
    try {
      registration ??= vscode.commands.registerCommand(command, handle);
    } catch {
      // Another extension has taken the command over.
    }
  };
  buffers.onDidChange(update);
}
