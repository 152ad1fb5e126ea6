// Which documents are synced, and what keeps other tools' edits and saves safe in them.

import { setTimeout as pause } from "node:timers/promises";
import * as vscode from "vscode";
import { Buffer } from "./buffer";
import { Hold } from "./hold";
import type { Server } from "./server";
import { setContext } from "./ui";

/** The most that a live text may grow to. */
const MOST_LENGTH = 8 << 20;
/** VS Code waits 1.5 seconds, and stops telling of saves to a listener that has overrun that a few times. */
const SAVE_PATIENCE_MS = 1400;

/** A document as it was last read, saved or shared, and before that. */
interface Loaded {
  text?: string;
  earlier?: string;
  version?: number;
}

export class Buffers {
  private readonly buffers = new Map<vscode.TextDocument, Buffer>();
  private readonly loaded = new WeakMap<vscode.TextDocument, Loaded>();
  private seat = 0;
  readonly hold: Hold;
  private readonly changes = new vscode.EventEmitter<void>();
  /** Fires when a buffer comes or goes, or its sharing changes. */
  readonly onDidChange = this.changes.event;

  constructor(private readonly server: Server) {
    const { workspace, window } = vscode;
    this.hold = new Hold(server);
    server.on("started", () => workspace.textDocuments.forEach((document) => this.lookNear(document)));
    server.on("died", () => this.buffers.clear());
    server.on("room", ({ seat }) => this.takeSeat(seat));
    server.on("edit", (edit) => {
      const buffer = this.byId(edit.buffer);
      if (buffer && buffer === this.active && !this.hold.isOn) {
        // The light bulb's menu opens unannounced, and its edits would be for the text as it was.
        void vscode.commands.executeCommand("hideCodeActionWidget").then(undefined, () => undefined);
      }
      return buffer?.offered(edit, this.hold.isOn);
    });
    server.on("sharing", ({ buffer, sharing, claim }) => {
      Object.assign(this.byId(buffer) ?? {}, { sharing, claim });
      this.showActive();
    });
    workspace.onDidOpenTextDocument((document) => {
      this.noteLoaded(document);
      this.lookNear(document);
      this.refresh();
    });
    workspace.onDidCloseTextDocument(() => this.refresh());
    workspace.onDidChangeTextDocument((event) => this.changed(event));
    workspace.onWillSaveTextDocument((event) => {
      const buffer = this.buffers.get(event.document);
      if (buffer) {
        event.waitUntil(Promise.race([buffer.prepareWrite(), pause(SAVE_PATIENCE_MS)]));
      }
    });
    workspace.onDidSaveTextDocument((document) => {
      const buffer = this.buffers.get(document);
      this.noteLoaded(document);
      void buffer?.whenReported(() => server.report("written", { buffer: buffer.id }));
    });
    window.tabGroups.onDidChangeTabs(() => this.refresh());
    window.onDidChangeActiveTextEditor(() => this.showActive());
    workspace.textDocuments.forEach((document) => this.noteLoaded(document));
  }

  get active(): Buffer | undefined {
    return this.of(vscode.window.activeTextEditor?.document);
  }

  of(document: vscode.TextDocument | undefined): Buffer | undefined {
    return document && this.buffers.get(document);
  }

  byId(id: number): Buffer | undefined {
    return [...this.buffers.values()].find((buffer) => buffer.id === id);
  }

  close(buffer: Buffer): void {
    this.buffers.delete(buffer.document);
    void buffer.whenReported(() => this.server.report("close", { buffer: buffer.id }));
  }

  private changed(event: vscode.TextDocumentChangeEvent): void {
    const { document, contentChanges } = event;
    const loaded = this.loaded.get(document);
    this.buffers.get(document)?.changed(event, this.hold.isOn);
    if (contentChanges.length > 0 && document.uri.scheme === "file") {
      this.hold.stopAwaiting();
      this.noteLoaded(document);
    } else if (document.isDirty && loaded?.version === document.version) {
      // What looked like a reload was the first edit.
      this.loaded.set(document, { text: loaded.earlier });
      this.refresh();
    }
  }

  private noteLoaded(document: vscode.TextDocument): void {
    if (!document.isDirty && document.uri.scheme === "file") {
      const earlier = this.loaded.get(document)?.text;
      this.loaded.set(document, { text: document.getText(), earlier, version: document.version });
    }
  }

  private lookNear({ uri }: vscode.TextDocument): void {
    if (uri.scheme === "file" && !this.seat) {
      this.server.report("near", { file: uri.fsPath });
    }
  }

  private takeSeat(seat: number): void {
    if (seat !== this.seat) {
      for (const { document } of [...this.buffers.values()].filter((buffer) => buffer.isShared)) {
        this.loaded.set(document, { text: document.getText() });
      }
      this.buffers.clear();
      this.seat = seat;
      this.refresh();
    }
  }

  /** Syncs the documents that have a tab or unsaved changes. An edit would give any other a tab. */
  private refresh(): void {
    const tabs = new Set(vscode.window.tabGroups.all.flatMap((group) => group.tabs.map(fileOf)).map(String));
    const wanted = vscode.workspace.textDocuments.filter(
      ({ uri, isDirty }) => this.seat && uri.scheme === "file" && (isDirty || tabs.has(uri.toString())),
    );
    [...this.buffers.values()].filter(({ document }) => !wanted.includes(document)).forEach((old) => this.close(old));
    wanted.filter((document) => !this.buffers.has(document)).forEach((document) => this.open(document));
    this.showActive();
  }

  private open(document: vscode.TextDocument): void {
    const [buffer, text] = [new Buffer(this.server, document), document.getText()];
    if (text.length <= MOST_LENGTH) {
      this.buffers.set(document, buffer);
      this.server.report("open", {
        seat: this.seat,
        buffer: buffer.id,
        version: buffer.version,
        file: document.uri.fsPath,
        text,
        is_modified: document.isDirty,
        loaded: this.loaded.get(document)?.text,
      });
    }
  }

  private showActive(): void {
    void setContext("isShared", this.active?.isShared ?? false);
    this.changes.fire();
  }
}

export function fileOf({ input }: vscode.Tab): vscode.Uri | undefined {
  if (input instanceof vscode.TabInputTextDiff) {
    return input.modified;
  }
  return input instanceof vscode.TabInputText ? input.uri : undefined;
}
