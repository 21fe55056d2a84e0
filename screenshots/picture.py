"""Draws the contents of a terminal as SVG.

Braille, blocks and box lines are drawn as shapes, as good terminals do, so that they join up
whatever the font.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape

WIDTH, HEIGHT, FONT_SIZE, BASELINE, MARGIN = 9, 20, 15, 15, 14
SGR = re.compile(r"\x1b\[([0-9;:]*)m")
# The column and row of each braille dot, in the order of its bit.
DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
# Paths within one cell, whose lines cross at 4.5, 10.5.
STROKES = {
    "─": "m0 10.5h9",
    "│": "m4.5 0v20",
    "┤": "m4.5 0v20m0-9.5h-4.5",
    "└": "m4.5 0v10.5h4.5",
    "╭": "m4.5 20v-5q0-4.5 4.5-4.5",
    "╮": "m4.5 20v-5q0-4.5-4.5-4.5",
    "╰": "m4.5 0v6q0 4.5 4.5 4.5",
    "╯": "m4.5 0v6q0 4.5-4.5 4.5",
}
FILLS = {
    "━": "m0 9h9v3h-9z",
    "┃": "m3 0h3v20h-3z",
    "▌": "m0 0h4.5v20h-4.5z",
    **{block: f"m0 20h9v-{eighths * 2.5}h-9z" for eighths, block in enumerate("▁▂▃▄▅▆▇█", 1)},
}


@dataclass(frozen=True)
class Pen:
    ink: str = "#cccccc"
    paper: str = "#000000"
    bold: bool = False
    underlined: bool = False
    reversed: bool = False

    def after(self, parameters: str) -> "Pen":
        """The pen after one SGR sequence. Only true colour is understood."""
        pen = self
        codes = iter(parameters.split(";"))
        for code in codes:
            if code in ("38", "48") and next(codes) == "2":
                colour = "#" + "".join(f"{int(next(codes)):02x}" for _ in "rgb")
                pen = replace(pen, ink=colour) if code == "38" else replace(pen, paper=colour)
            elif code in ("", "0"):
                pen = Pen()
            elif code in ("1", "22"):
                pen = replace(pen, bold=code == "1")
            elif code in ("4", "24"):
                pen = replace(pen, underlined=code == "4")
            elif code in ("7", "27"):
                pen = replace(pen, reversed=code == "7")
        return pen


def cells(screen: str) -> Iterator[tuple[int, int, str, Pen]]:
    """Each character of `tmux capture-pane -e`, with its column, row and pen."""
    pen = Pen()
    for row, line in enumerate(screen.split("\n")):
        column = 0
        for index, piece in enumerate(SGR.split(line)):
            if index % 2:
                pen = pen.after(piece)
                continue
            shown = replace(pen, ink=pen.paper, paper=pen.ink) if pen.reversed else pen
            for character in piece:
                yield column, row, character, shown
                column += 2 if unicodedata.east_asian_width(character) in "WF" else 1


def braille(x: int, y: int, character: str) -> str:
    bits = ord(character) - 0x2800
    return "".join(
        f"M{x + 0.75 + column * 4.5} {y + 2.5 + row * 5}a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0-3 0"
        for bit, (column, row) in enumerate(DOTS)
        if bits >> bit & 1
    )


def to_svg(screen: str, columns: int, rows: int) -> str:
    surface = next(cells(screen))[3].paper
    papers: dict[str, str] = defaultdict(str)
    fills: dict[str, str] = defaultdict(str)
    strokes: dict[str, str] = defaultdict(str)
    letters = []
    for column, row, character, pen in cells(screen):
        x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
        if pen.paper != surface:
            papers[pen.paper] += f"M{x} {y}{FILLS['█']}"
        if pen.underlined:
            strokes[pen.ink] += f"M{x} {y + 18.5}h{WIDTH}"
        if character in STROKES:
            strokes[pen.ink] += f"M{x} {y}{STROKES[character]}"
        elif character in FILLS:
            fills[pen.ink] += f"M{x} {y}{FILLS[character]}"
        elif "\u2800" <= character <= "\u28ff":
            fills[pen.ink] += braille(x, y, character)
        elif character != " ":
            weight = ' font-weight="bold"' if pen.bold else ""
            letters.append(
                f'<text x="{x}" y="{y + BASELINE}" fill="{pen.ink}"{weight}>{escape(character)}</text>'
            )
    width, height = columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"',
            f'font-family="JetBrains Mono, DejaVu Sans Mono" font-size="{FONT_SIZE}">',
            f'<rect width="{width}" height="{height}" rx="10" fill="{surface}"/>',
            *(f'<path fill="{colour}" d="{path}"/>' for colour, path in papers.items()),
            *(f'<path fill="{colour}" d="{path}"/>' for colour, path in fills.items()),
            *(f'<path fill="none" stroke="{ink}" d="{path}"/>' for ink, path in strokes.items()),
            *letters,
            "</svg>",
        ]
    )
