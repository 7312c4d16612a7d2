"""Checks an installed wqtop from another folder: python -m tests.installed PATH/TO/wqtop"""

import os
import subprocess
import sys
import tempfile

from tests.terminal import Terminal

if __name__ == "__main__":
    os.chdir(tempfile.gettempdir())
    subprocess.run([sys.argv[1], "--run", "true"], env=os.environ | {"PYTHONHOME": "/another"}, check=True)
    is_hooked = "import sys; assert type(sys.meta_path[0]).__module__ == 'sitecustomize'"
    subprocess.run([sys.argv[1], "--run", sys.executable, "-c", is_hooked], check=True)
    with Terminal(sys.argv[1], "--demo", environment={"LC_ALL": "C.UTF-8", "TERM": "xterm"}) as terminal:
        terminal.sees("vine_worker -M genome")
        terminal.sees("─ Managers")  # the stylesheet draws the border
        terminal.type("?")
        terminal.sees("From stuck to running")
        terminal.type("q")
        sys.exit(terminal.exit_status())
