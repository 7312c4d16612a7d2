"""Whether a log that has no closing line is still being written."""

import os
import stat
from contextlib import suppress
from pathlib import Path

_PROCESSES = Path("/proc")
_LOCAL_FILE_SYSTEMS = frozenset(("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"))


def writes(pid: int, log: os.stat_result) -> bool:
    with suppress(OSError), os.scandir(_PROCESSES / str(pid) / "fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if descriptor.stat(follow_symlinks=False).st_mode & stat.S_IWUSR and _is_log(descriptor.path, log):
                    return True
    return False


def _is_log(descriptor: str, log: os.stat_result) -> bool:
    """Asks for the inode's number first, since a look at a file on a hung disk would never return."""
    info = Path(descriptor.replace("/fd/", "/fdinfo/")).read_text()
    if "ino:" in info and f"ino:\t{log.st_ino}\n" not in info:
        return False
    return os.path.samestat(Path(descriptor).stat(), log)


def find_writer(log: os.stat_result) -> int | None:
    """In a container, a manager has another process id than the one that its log gives."""
    with suppress(OSError):
        pids = (int(entry.name) for entry in _PROCESSES.iterdir() if entry.name.isdecimal())
        return next((pid for pid in pids if writes(pid, log)), None)
    return None


def writer_would_be_seen(path: Path, log: os.stat_result) -> bool:
    """The log is the user's own, and on a disk that no other machine writes to."""
    try:
        mounts = [line.split()[1:3] for line in (_PROCESSES / "mounts").read_text(errors="replace").splitlines()]
        above = [(len(place), kind) for place, kind in mounts if path.resolve().is_relative_to(place)]
    except OSError:
        return False
    return bool(above) and max(above)[1] in _LOCAL_FILE_SYSTEMS and os.getuid() in (0, log.st_uid)
