"""Free ports for the embedded services."""

import random
import socket

LOOPBACK = "127.0.0.1"
# Below the kernel's range for outgoing connections, so that none takes the port while its server restarts.
CANDIDATES = range(15000, 32000)


def is_free(port: int, host: str = LOOPBACK) -> bool:
    try:
        socket.create_server((host, port)).close()
    except OSError:
        return False
    return True


def free_port() -> int:
    chance = random.SystemRandom()
    while not is_free(port := chance.choice(CANDIDATES), ""):
        pass
    return port
