"""Telling whether a loopback connection comes straight from a process of the OS user who runs the server.

A proxy with its default settings adds no header that gives it away, and another OS user's browser looks like the
owner's. The operating system knows which process holds the other end of the connection.
"""

from collections import deque
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from itertools import chain

import psutil

Address = tuple[str, int]

# Programs that pass other people's requests on, and so do not speak for the account that they run under.
_RELAYS = {
    *("nginx", "openresty", "apache2", "httpd", "caddy", "traefik", "haproxy", "envoy", "lighttpd", "squid"),
    *("socat", "ncat", "stunnel", "stunnel4", "ssh", "ngrok", "cloudflared", "frpc", "tailscaled", "docker-proxy"),
}
_TRIES = 2  # the system's table of connections can skip a row while it changes


class Peers:
    def __init__(self) -> None:
        self._account = psutil.Process().username()
        self._recent: deque[int] = deque(maxlen=4)  # the processes to look at first
        self._known: deque[Address] = deque(maxlen=64)

    def is_owner(self, client: Address | None, server_port: int) -> bool:
        """Return whether a connection comes from a process of the server's OS user, other than a proxy or tunnel.

        Known connections are remembered by object identity: the server passes the same `client` object for as long as a
        connection lasts, whereas a later connection may have an equal one.
        """
        if client is None:
            return False
        if any(client is known for known in tuple(self._known)):
            return True
        for pid in chain(tuple(self._recent), psutil.pids()[::-1] * _TRIES):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.username() == self._account and _holds(process, client, server_port):
                    if process.name().removesuffix(".exe") in _RELAYS:
                        return False
                    if pid not in self._recent:
                        self._recent.appendleft(pid)
                    self._known.append(client)
                    return True
        return False


def _holds(process: psutil.Process, client: Address, server_port: int) -> bool:
    return any(
        one.raddr and (one.laddr.port, one.raddr.port) == (client[1], server_port) and _same(one.laddr.ip, client[0])
        for one in process.net_connections("tcp")
    )


def _same(one: str, other: str) -> bool:
    """
    >>> _same("::ffff:127.0.0.1", "127.0.0.1"), _same("127.0.0.2", "127.0.0.1")
    (True, False)
    """
    addresses = map(ip_address, (one, other))
    return len({(own.ipv4_mapped or own) if isinstance(own, IPv6Address) else own for own in addresses}) == 1
