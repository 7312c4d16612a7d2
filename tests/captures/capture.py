#!/usr/bin/env python3
"""Save the lab's replies, byte for byte: `lab.py --settle 65 -- capture.py ARCHIVE.tar.gz`.

The long settle is for the catalog, whose first record of a manager shows no workers. Debian's build needs
`--engine wq --only flowing,full,no-workers,category-too-big,task-needs-gpu,failing,whole-worker`.
"""

from __future__ import annotations

import io
import json
import os
import socket
import ssl
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

REQUESTS = ("resources_status", "worker_status", "task_status")


def ask(port: int, request: str, tls: bool = False) -> bytes:
    link = socket.create_connection(("127.0.0.1", port), timeout=30)
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE  # the lab's certificates are self-signed
        link = context.wrap_socket(link)
    with link, link.makefile("rb") as reply:
        link.sendall(request.encode())
        return reply.read()


def members() -> Iterator[tuple[str, bytes]]:
    truth = Path(os.environ["LAB_TRUTH"]).read_bytes()
    yield "truth.json", truth
    catalog_port = int(os.environ["CATALOG_HOST"].rpartition(":")[2])
    yield "catalog", ask(catalog_port, "GET /query.json HTTP/1.1\r\nHost: localhost\r\n\r\n")
    for manager in json.loads(truth):
        if manager["code"] == "not-answering":
            continue
        for request in REQUESTS:
            name = f"{manager['engine']}-{manager['stage']}.{request}"
            yield name, ask(manager["port"], f"{request}\n", manager["ssl"])


def main() -> None:
    replies = dict(members())  # first, so that a failure leaves the old archive whole
    with tarfile.open(sys.argv[1], "w:gz") as archive:
        for name, reply in replies.items():
            member = tarfile.TarInfo(name)
            member.size = len(reply)
            archive.addfile(member, io.BytesIO(reply))


if __name__ == "__main__":
    main()
