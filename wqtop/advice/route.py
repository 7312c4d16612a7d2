"""How a worker finds a manager. Whatever the network supplied is checked against a narrow pattern, or left out."""

import re

from wqtop.model import Manager
from wqtop.run.run import Run

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+:@=/ -]{0,127}")
_HOST = re.compile(r"[A-Za-z0-9_:][A-Za-z0-9_.:-]{0,252}")

Route = tuple[str, ...]
"""A worker's arguments."""


def route_of(run: Run) -> Route | None:
    listing = run.observed.listing
    return route_to(
        run.manager,
        by_name=listing is not None and listing.unique and listing.manager.project == run.manager.project,
        catalog=listing.catalog if listing else None,
        host=run.address,
        port=run.port,
        tls=run.options.tls and run.named,
        server_name=run.options.server_name if run.named else None,
        password=run.trouble is not None and run.trouble.cause == "password",
    )


def route_to(
    manager: Manager,
    *,
    by_name: bool,
    catalog: str | None,
    host: str | None,
    port: int | None,
    tls: bool = False,
    server_name: str | None = None,
    password: bool = False,
) -> Route | None:
    """`by_name`: a catalog knows the manager, and only it, by its name. `catalog` is None for CCTools' default."""
    project = manager.project or ""
    can_ask_catalog = catalog is None or _HOST.fullmatch(catalog)  # not one at an IPv6 address
    if by_name and can_ask_catalog and _PLAIN_NAME.fullmatch(project):
        route = ["-M", re.sub(r"[.+]", r"[\g<0>]", project)]  # -M is a POSIX regex
        if catalog:
            route += ["-C", catalog]
    elif host and port and _HOST.fullmatch(host):
        route = [host, str(port)]
    else:
        return None
    if tls or manager.tls:
        route.append("--ssl")
    if password:
        route += ["-P", "PASSWORD_FILE"]
    if server_name and manager.engine_facts.has_tls_sni and _HOST.fullmatch(server_name):
        route.append(f"--tls-sni={server_name}")
    return tuple(route)
