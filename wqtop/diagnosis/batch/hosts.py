"""Whether two names mean one machine."""

from collections.abc import Collection, Iterable
from ipaddress import ip_address

from wqtop.model.batch import Machine


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower().partition(".")[0] == "localhost"


def is_here(host: str, own_addresses: Collection[str]) -> bool:
    return host in own_addresses or is_loopback(host)


def same_machine(some: Iterable[str], others: Iterable[str], this_machine: Machine) -> bool:
    """Each of `some` and `others` holds the names and addresses of one machine."""
    some, others = list(some), list(others)
    if _is_this_machine(some, this_machine) and _is_this_machine(others, this_machine):
        return True
    return any(_same_name(one, other) for one in some for other in others)


def _is_this_machine(hosts: list[str], machine: Machine) -> bool:
    return any(is_here(host, machine.addresses) or _same_name(host, machine.host or "") for host in hosts)


def _same_name(one: str, other: str) -> bool:
    """login1 is login1.example.org, but login1.example.org is not login1.example.com."""
    one, other = one.lower(), other.lower()
    return one == other or one == other.partition(".")[0] or other == one.partition(".")[0]
