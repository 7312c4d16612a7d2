"""Whether a host is this machine, as far as that can be told without asking a name server."""

import ipaddress
import socket

from wqtop.diagnosis.batch.job_matching import is_loopback


def is_this_machine(host: str) -> bool:
    """The route to one of our own addresses starts at that address. To connect a UDP socket sends nothing."""
    if is_loopback(host) or host == socket.gethostname():
        return True
    try:
        address = ipaddress.ip_address(host)
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.connect((host, 1))
            return ipaddress.ip_address(probe.getsockname()[0]) == address
    except (ValueError, OSError):
        return False
