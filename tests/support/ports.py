"""Loopback ports that a test must know in advance: for a server to come, or for none."""

import atexit
import socket
from contextlib import ExitStack, contextmanager, suppress

# Systems give outgoing connections and servers on port 0 numbers from 32768 up, so a port
# found that way can be gone by the time its server starts.
NEVER_ASSIGNED = range(20_000, 32_768)


def reserved_port():
    """A free TCP port that no other test is given while this process lives."""
    for port in NEVER_ASSIGNED:
        address = ("127.0.0.1", port)
        with suppress(OSError), ExitStack() as stack:
            # Holding the UDP port of that number keeps other test processes off, and TCP free.
            stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(address)
            socket.create_server(address).close()
            atexit.register(stack.pop_all().close)
            return port
    raise OSError(f"no free loopback port in {NEVER_ASSIGNED}")


@contextmanager
def dead_address():
    """A loopback port that this test holds, and that accepts nothing."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
