// Telling the user things, and taking them places.

import * as vscode from "vscode";
import type { Destination, Point } from "./messages";

/** Text from the room must not become a link that runs a command, or an icon. */
export function plain(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function tell(text: string, ...choices: string[]): Thenable<string | undefined> {
  return vscode.window.showInformationMessage(`Selvage: ${plain(text)}`, ...choices);
}

export function warn(text: string, ...choices: string[]): Thenable<string | undefined> {
  return vscode.window.showWarningMessage(`Selvage: ${plain(text)}`, ...choices);
}

export function warnOfFailure(error: unknown): void {
  void warn(error instanceof Error ? error.message : String(error));
}

export function setContext(name: string, value: boolean): Thenable<unknown> {
  return vscode.commands.executeCommand("setContext", `selvage.${name}`, value);
}

export function range(from: Point, to: Point = from): vscode.Range {
  return new vscode.Range(...from, ...to);
}

export function cssColour(colour: number): string {
  return `#${colour.toString(16).padStart(6, "0")}`;
}

export async function go({ file, at }: Destination): Promise<void> {
  await vscode.window.showTextDocument(vscode.Uri.file(file), { selection: at ? range(at) : undefined });
}

/** The only item, or the one that the user picks. */
export async function choose<Item>(title: string, items: Item[], label: (item: Item) => string) {
  const picks = items.map((item) => ({ label: plain(label(item)), item }));
  return items.length > 1 ? (await vscode.window.showQuickPick(picks, { title }))?.item : items[0];
}
