"""Stuck managers, each reached in another way, on which to try the commands that wqtop advises."""

from __future__ import annotations

from stages import FOREVER, Queue, Stage, category_too_big, full, main, no_workers, task_needs_gpu


def wide(q: Queue) -> None:
    q.submit(5, FOREVER, "merge", cores=16, memory=1000, disk=500)


STAGES = {
    "no-workers": Stage(no_workers, "stuck", "no-workers", workers=()),
    "too-big": Stage(category_too_big, "stuck", "too-big"),
    "needs-gpu": Stage(task_needs_gpu, "stuck", "too-big"),
    "needs-cores": Stage(wide, "stuck", "too-big"),
    "tls-no-workers": Stage(full, "stuck", "no-workers", workers=(), ssl=True),
    "tls-too-big": Stage(category_too_big, "stuck", "too-big", ssl=True),
    "unlisted-no-workers": Stage(full, "stuck", "no-workers", workers=(), project="análisis", in_catalog=False),
    "unlisted-too-big": Stage(category_too_big, "stuck", "too-big", project="数据", in_catalog=False),
    "unlisted-tls": Stage(full, "stuck", "no-workers", workers=(), ssl=True, project="sûr", in_catalog=False),
    "dotted-name": Stage(full, "stuck", "no-workers", workers=(), project="c++ run.1"),
    "awkward-name": Stage(full, "stuck", "no-workers", workers=(), project="lab's-[red]run"),
    "factory": Stage(category_too_big, "stuck", "too-big"),
    "factory-tls": Stage(full, "stuck", "no-workers", workers=(), ssl=True),
    "factory-unlisted": Stage(full, "stuck", "no-workers", workers=(), project="fábrica", in_catalog=False),
}

if __name__ == "__main__":
    main(STAGES)
