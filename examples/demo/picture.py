#!/usr/bin/env python3
"""Makes docs/viewer.png from the demo, as it really runs in tmux.

    cargo build --example demo && python3 examples/demo/picture.py

It needs tmux, the DejaVu Sans Mono font, and `pip install pillow pyte`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyte
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).resolve().parents[2]
COLUMNS, ROWS = 132, 42
MOMENT = "retain(|_, session| session.age"
FONT_SIZE, CELL, MARGIN = 20, (12, 25), 18
DARK = ("#cdd6f4", "#1e1e2e")


def capture():
    """Runs the demo until the screen shows MOMENT, and gives that screen with its colours."""
    with tempfile.TemporaryDirectory() as directory:
        def tmux(*arguments):
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{directory}/socket", *arguments]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        demo = ["env", "-u", "NO_COLOR", "COLORTERM=truecolor", f"TMPDIR={directory}"]
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), *demo, ROOT / "target/debug/examples/demo")
        try:
            deadline = time.monotonic() + 120
            while time.monotonic() < deadline:
                screen = parse(tmux("capture-pane", "-p", "-e", "-N"), COLUMNS, ROWS)
                if any(MOMENT in line for line in screen.display):
                    return screen
            sys.exit("the demo never reached the moment for the picture")
        finally:
            tmux("send-keys", "q", ";", "run-shell", "sleep 1")
            subprocess.run(["tmux", "-S", f"{directory}/socket", "kill-server"], capture_output=True)


def parse(text, columns, rows):
    screen = pyte.Screen(columns, rows)
    pyte.Stream(screen).feed(text.rstrip("\n").replace("\n", "\r\n"))
    return screen


def render(screen, colours=DARK):
    faces = {(False, False): "", (True, False): "-Bold", (False, True): "-Oblique", (True, True): "-BoldOblique"}
    fonts = {style: ImageFont.truetype(f"DejaVuSansMono{face}.ttf", FONT_SIZE) for style, face in faces.items()}
    # Lines and bars are stretched to the cell, so that they join up as they do in a terminal.
    natural_height = sum(fonts[False, False].getmetrics()) - 1
    size = (screen.columns * CELL[0] + 2 * MARGIN, screen.lines * CELL[1] + 2 * MARGIN)
    image = Image.new("RGB", size, colours[1])
    draw = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in reversed(range(screen.columns)):
            cell = screen.buffer[row][column]
            ink, paper = (own if given == "default" else f"#{given}" for given, own in zip((cell.fg, cell.bg), colours))
            if cell.reverse:
                ink, paper = paper, ink
            x, y = MARGIN + column * CELL[0], MARGIN + row * CELL[1]
            draw.rectangle((x, y, x + CELL[0] - 1, y + CELL[1] - 1), fill=paper)
            if "\u2500" <= cell.data <= "\u259f":
                mask = Image.new("L", (CELL[0], natural_height))
                ImageDraw.Draw(mask).text((0, 0), cell.data, font=fonts[False, False], fill=255)
                image.paste(ink, (x, y), mask.resize(CELL))
            else:
                draw.text((x, y), cell.data, font=fonts[cell.bold, cell.italics], fill=ink)
            if cell.underscore:
                draw.line((x, y + CELL[1] - 2, x + CELL[0], y + CELL[1] - 2), fill=ink)
    return image


if __name__ == "__main__":
    render(capture()).save(ROOT / "docs/viewer.png", optimize=True)
