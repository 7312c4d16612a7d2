"""Makes the screenshots again from the demo: python screenshots/generate.py"""

import asyncio
import os
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from tests.ui.driving import demo_at, running  # noqa: E402

MOMENT = 120
# Name, size, flags and keys.
SHOTS = (
    ("overview", (120, 36), ["--theme=dark"], []),
    ("overview-80x24", (80, 24), ["--theme=dark"], []),
    ("overview-200x60", (200, 60), ["--theme=dark"], []),
    ("why", (120, 36), ["--theme=dark"], ["enter", "tab"]),
    ("workers", (120, 16), ["--theme=dark"], ["enter", "2"]),
    ("tasks", (120, 16), ["--theme=dark"], ["enter", "3"]),
    ("time", (120, 36), ["--theme=dark"], ["j", "j", "enter", "4"]),
    ("light", (120, 36), ["--theme=light"], ["G"]),
    ("ascii", (80, 24), ["--theme=dark", "--ascii"], []),
)


async def main():
    os.environ.update(LC_ALL="C.UTF-8", TERM="xterm-256color", XDG_CONFIG_HOME=os.devnull)
    os.environ.pop("NO_COLOR", None)
    for name, size, flags, keys in SHOTS:
        async with running("--demo", *flags, feed=demo_at(MOMENT), size=size) as user:
            await user.press(*keys)
            (HERE / f"{name}.svg").write_text(user.app.export_screenshot(title="wqtop --demo", simplify=True))


if __name__ == "__main__":
    asyncio.run(main())
