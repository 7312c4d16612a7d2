"""Makes the screenshots again from the demo: python screenshots/generate.py

It needs the `screenshots` extra and the font DejaVu Sans Mono.
"""

import asyncio
import os
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from tests.ui.driving import demo_at, running  # noqa: E402

MOMENT = 120
WIDTH, HEIGHT = 12, 24
FONTS = {False: "DejaVuSansMono.ttf", True: "DejaVuSansMono-Bold.ttf"}
BLOCKS = "▁▂▃▄▅▆▇█"
DOCKING = ["/", *"docking", "enter", "enter"]
CLIMATE, SPECTRA, VARIANTS = (["/", *name, "enter", "k", "escape"] for name in ("climate", "spectra", "variants"))
# Name, size, flags and keys.
SHOTS = (
    ("overview", (120, 31), ["--theme=dark"], []),
    ("overview-80x24", (80, 24), ["--theme=dark"], []),
    ("hung", (120, 26), ["--theme=dark"], CLIMATE),
    ("oversized", (120, 26), ["--theme=dark"], VARIANTS),
    ("overview-200x60", (200, 60), ["--theme=dark"], []),
    ("why", (120, 28), ["--theme=dark"], ["enter", "tab"]),
    ("failures", (120, 24), ["--theme=dark"], [*DOCKING, "2"]),
    ("task", (100, 20), ["--theme=dark"], [*SPECTRA, "enter", "2", "enter", "enter"]),
    ("tasks", (120, 22), ["--theme=dark"], ["enter", "3"]),
    ("workers", (120, 16), ["--theme=dark"], ["enter", "4"]),
    ("time", (132, 37), ["--theme=dark"], [*DOCKING, "5"]),
    ("light", (120, 36), ["--theme=light"], SPECTRA),
    ("ascii", (80, 24), ["--theme=dark", "--ascii"], []),
)


def colours(style):
    """Of the text and of its background. The empty screen below the panes has only the second."""
    text, background = (style.color or style.bgcolor).get_truecolor(), style.bgcolor.get_truecolor()
    return (background, text) if style.reverse else (text, background)


def picture(strips, size):
    fonts = {bold: ImageFont.truetype(name, 20) for bold, name in FONTS.items()}
    image = Image.new("RGB", (size[0] * WIDTH, size[1] * HEIGHT))
    draw = ImageDraw.Draw(image)
    cells = [
        (x * WIDTH, y * HEIGHT, char, style, *colours(style))
        for y, strip in enumerate(strips)
        for x, (char, style) in enumerate((char, part.style) for part in strip for char in part.text)
    ]
    for x, y, _, _, _, background in cells:
        draw.rectangle((x, y, x + WIDTH, y + HEIGHT), background)
    for x, y, char, style, colour, _ in cells:
        if char in BLOCKS:  # terminals draw these to the cell's edges, which fonts do not
            draw.rectangle((x, y + HEIGHT * (7 - BLOCKS.index(char)) // 8, x + WIDTH - 1, y + HEIGHT - 1), colour)
        else:
            draw.text((x, y), char, colour, fonts[bool(style.bold)])
    return image


async def main():
    os.environ.update(LC_ALL="C.UTF-8", TERM="xterm-256color", XDG_CONFIG_HOME=os.devnull)
    os.environ.pop("NO_COLOR", None)
    for name, size, flags, keys in SHOTS:
        async with running("--demo", *flags, feed=demo_at(MOMENT), size=size) as user:
            await user.press(*keys)
            picture(user.strips, size).save(HERE / f"{name}.png", optimize=True)


if __name__ == "__main__":
    asyncio.run(main())
