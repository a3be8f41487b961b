"""Find which of this machine's users made a loopback connection."""

import ipaddress
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]


def is_own_user(client: Address, server: Address) -> bool:
    """Return whether the client is our own user or root, who could read TRIAGE_HOME anyway."""
    try:
        ipaddress.ip_address(client[0])
    except ValueError:
        # No socket: the application was called from within this process.
        return True
    return user_at(client, server) in (os.geteuid(), 0)


def _as_listed(host: str, port: int) -> str:
    """Spell an address as /proc/net/tcp does: words of four bytes, in the machine's byte order."""
    packed = socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
    words = (int.from_bytes(packed[at : at + 4], sys.byteorder) for at in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"


def user_at(client: Address, server: Address) -> int | None:
    """Return the id of the user who holds the client's end, or None if the system does not say."""
    # An IPv6 socket can reach an IPv4 address too, as Java's do.
    for table, prefix in (("tcp", ""), ("tcp6", "" if ":" in server[0] else "::ffff:")):
        with suppress(OSError), Path("/proc/net", table).open() as lines:
            ends = [_as_listed(prefix + host, port) for host, port in (client, server)]
            for row in map(str.split, lines):
                # A socket that has been closed has no inode, and is listed as root's.
                if row[1:3] == ends and row[9] != "0":
                    return int(row[7])
    return None
