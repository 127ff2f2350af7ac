"""A way to the real Docker engine that can sit on a request to create a container."""

import os
import select
import socket
import socketserver
from contextlib import suppress
from threading import Thread


class SlowEngine(socketserver.ThreadingUnixStreamServer):
    """The first creation is passed on only at `release`, when its sender has long given up."""

    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), _Connection)
        self.url, self.held = f"unix://{path}", None

    def release(self):
        """Returns the engine's answer."""
        with _engine() as engine:
            engine.sendall(self.held)
            return engine.recv(1 << 16).decode()

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with _engine() as engine, suppress(OSError):
            other_end = {self.request: engine, engine: self.request}
            while engine in other_end:
                for end in select.select(list(other_end), [], [])[0]:
                    data = end.recv(1 << 16)
                    if self.server.held is None and b"/containers/create" in data.partition(b"\r\n")[0]:
                        self.server.held = data + b"".join(iter(lambda end=end: end.recv(1 << 16), b""))
                        return
                    if data:
                        other_end[end].sendall(data)
                    else:
                        other_end.pop(end).shutdown(socket.SHUT_WR)


def _engine():
    engine = socket.socket(socket.AF_UNIX)
    engine.connect(os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://"))
    return engine
