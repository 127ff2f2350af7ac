"""A stretch of network that a test can cut."""

import asyncio
import random
import socket
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread


class Link:
    """Carries loopback connections to any of `ports` that accepts them, as a load balancer would."""

    def __init__(self, ports):
        self._ports, self._cut, self._era = ports, False, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]

    def cut(self):
        """Everything sent from now on vanishes, and neither end is told."""
        self._cut = True
        self._era += 1

    def mend(self):
        """As after a long partition, the far end has forgotten the earlier connections.

        One of them is reset when it next sends. One that only waits for an answer waits for ever.
        """
        self._cut = False

    def __enter__(self):
        self._stop = Future()
        self._thread = Thread(target=asyncio.run, args=[self._serve()], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set_result(None)
        self._thread.join()

    async def _serve(self):
        with self._listener:
            self._listener.setblocking(False)
            accepting = asyncio.create_task(self._accept())
            await asyncio.wrap_future(self._stop)
            accepting.cancel()
            await asyncio.wait([accepting])

    async def _accept(self):
        async with asyncio.TaskGroup() as connections:
            while True:
                near, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                carrying = connections.create_task(self._carry(near))
                carrying.add_done_callback(lambda _, near=near: near.close())

    async def _carry(self, near):
        loop, era = asyncio.get_running_loop(), None if self._cut else self._era

        async def back(far):
            with suppress(OSError):
                while (data := await loop.sock_recv(far, 1 << 16)) and era == self._era:
                    await loop.sock_sendall(near, data)
            if era == self._era:
                with suppress(OSError):
                    near.shutdown(socket.SHUT_RDWR)
            else:
                with suppress(OSError):
                    far.shutdown(socket.SHUT_RDWR)

        if (far := self._connect()) is None:
            return
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with far, suppress(OSError):
            returning = asyncio.create_task(back(far))
            try:
                while data := await loop.sock_recv(near, 1 << 16):
                    if era == self._era:
                        await loop.sock_sendall(far, data)
                    elif not self._cut:
                        return
            finally:
                returning.cancel()
                await asyncio.wait([returning])

    def _connect(self):
        ports = list(self._ports)
        random.shuffle(ports)
        for port in ports:
            with suppress(OSError):
                far = socket.create_connection(("127.0.0.1", port))
                far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                far.setblocking(False)
                return far
        return None
