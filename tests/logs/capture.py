"""Keeps real logs as test data, without the paths and the name of the machine that wrote them.

    lab.py --stages causes.py --settle 60 -- capture.py save FOLDER/7.16.4    the lab's logs, with their verdicts
    capture.py pack FOLDER                                                     FOLDER/VERSION/RUN into logs.tar.xz

A run of `tests/lab/finished.py` is added by running it in a folder FOLDER/VERSION/ENGINE-KIND. Those of
`tests/lab/slow.py` are run in FOLDER/slow-VERSION/NAME, and packed with `capture.py pack FOLDER slow.tar.xz`.
"""

import io
import json
import os
import re
import shutil
import socket
import sys
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).with_name("logs.tar.xz")
KEPT = re.compile(
    r"transactions?(_log)?|debug(_log)?|performance|taskgraph|master_log|run\.\w+|.*\.wqlog(\.tr)?|\w+\.json"
    r"|.*\.makeflowlog|progress\.log"
)
FOLDERS = ("staging", "library-logs")
"""Kept empty: whether they are there tells how TaskVine ended."""
LEFT_OUT = re.compile(r"worker-.*|most-recent|makeflow\.failed.*|workflow\.json")


def logs_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if KEPT.fullmatch(path.name) or path.name in FOLDERS)
    return sorted(path for path in found if not any(map(LEFT_OUT.fullmatch, path.relative_to(folder).parts)))


def save(folder: Path) -> None:
    truth = Path(os.environ["LAB_TRUTH"])
    for manager in json.loads(truth.read_text()):
        home = truth.parent / f"{manager['engine']}-{manager['stage']}"
        (home / "truth.json").write_text(json.dumps(manager))
        for path in logs_in(home):
            copy = folder / path.relative_to(truth.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.mkdir() if path.is_dir() else shutil.copy(path, copy)


def anonymous(text: bytes) -> bytes:
    text = re.sub(rb"(?m)^.*: (Built by|System:|Configuration:) .*\n", b"", text)
    text = re.sub(rb"/(tmp|home|work|root)/[^\s'\"]*/", b"/home/user/", text)
    return re.sub(rb"\b%s\b" % re.escape(socket.gethostname().encode()), b"node1", text)


def pack(folder: Path, path: Path = ARCHIVE) -> None:
    with tarfile.open(path, "w:xz", preset=9) as archive:
        for path in sorted(logs_in(folder), key=lambda path: path.name):  # alike files pack better together
            text = b"" if path.is_dir() else anonymous(path.read_bytes())
            member = tarfile.TarInfo(str(path.relative_to(folder)))
            member.size, member.type = len(text), tarfile.DIRTYPE if path.is_dir() else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(text))


if __name__ == "__main__":
    {"save": save, "pack": pack}[sys.argv[1]](*map(Path, sys.argv[2:]))
