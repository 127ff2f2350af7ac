"""Carries connections from a socket that listens inside a sandbox to the gateway."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_CONNECTIONS = 256


@contextmanager
def forwarding(listener: socket.socket, gateway: Path) -> Iterator[None]:
    room = threading.Semaphore(_MOST_CONNECTIONS)

    def accept() -> None:
        with suppress(OSError):
            while True:
                inside, _ = listener.accept()
                if room.acquire(blocking=False):
                    threading.Thread(target=connect, args=(inside,), daemon=True).start()
                else:
                    inside.close()

    def connect(inside: socket.socket) -> None:
        with inside, socket.socket(socket.AF_UNIX) as outside, suppress(OSError):
            inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            outside.connect(str(gateway))
            back = threading.Thread(target=_carry, args=(outside, inside), daemon=True)
            back.start()
            _carry(inside, outside)
            back.join()
        room.release()

    acceptor = threading.Thread(target=accept, daemon=True)
    acceptor.start()
    with listener:
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            acceptor.join()


def _carry(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
