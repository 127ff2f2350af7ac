"""The connection to Redis: keys under one namespace, scripts, and errors in Runyard's terms."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from runyard_core.errors import BadInput, Unavailable
from runyard_core.store.keys import PATTERNS
from runyard_core.store.scripts import command

_PASSING_FAULTS = ("OOM ", "MISCONF ", "BUSY ", "READONLY ", "LOADING ")
_TIMEOUT_S = 10


def without_password(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", url)


def _options(url: str) -> dict[str, Any]:
    usual = {"decode_responses": True, "protocol": 2, "socket_connect_timeout": 3, "max_connections": 10_000}
    return usual if url.startswith("unix:") else usual | {"socket_keepalive": True}


@contextmanager
def _faults(url: str) -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        raise Unavailable(f"Redis at {without_password(url)} refuses the password: {error}") from error
    except (redis.ConnectionError, redis.TimeoutError, redis.InvalidResponse, TimeoutError) as error:
        said = str(error) or "timed out"
        raise Unavailable(f"Redis at {without_password(url)} does not answer: {said}") from error
    except redis.ResponseError as error:
        passing = isinstance(error, redis.OutOfMemoryError | redis.ReadOnlyError)
        if passing or any(fault in str(error) for fault in _PASSING_FAULTS):
            raise Unavailable(f"Redis at {without_password(url)} refuses work: {error}") from error
        raise


class Connection:
    """It never retries: only the caller knows how long its work can wait."""

    def __init__(self, url: str, namespace: str) -> None:
        self.url, self.namespace = url, namespace
        try:
            self._client: Any = redis.Redis.from_url(
                url, retry=Retry(NoBackoff(), 0), socket_timeout=_TIMEOUT_S, **_options(url)
            )
        except ValueError as error:
            raise BadInput(f"RUNYARD_REDIS_URL: {error}; expected redis://:PASSWORD@HOST:PORT") from None

    def key(self, name: str, *parts: str) -> str:
        return f"{self.namespace}:{PATTERNS[name] % parts}"

    @contextmanager
    def redis(self) -> Iterator[Any]:
        with _faults(self.url):
            yield self._client

    def run(self, script: str, **arguments: Any) -> Any:
        with _faults(self.url):
            try:
                return self._ask(*command(script, self.namespace, arguments))
            except NoScriptError:
                return self._ask(*command(script, self.namespace, arguments, is_known=False))

    def read(self, *words: str) -> Any:
        """For a frequent read. The reply is as Redis gives it."""
        with _faults(self.url):
            return self._ask(*words)

    def close(self) -> None:
        self._client.close()

    def _ask(self, *words: str | int) -> Any:
        """Past the client, whose retries, callbacks and telemetry cost more than a script does."""
        pool = self._client.connection_pool
        connection = pool.get_connection()
        try:
            connection.send_command(*words)
            return connection.read_response()
        except redis.ReadOnlyError:
            connection.disconnect()  # The address may lead to the primary by now.
            raise
        finally:
            pool.release(connection)


class AsyncConnection:
    """Runs scripts as `Connection` does, for one event loop. A hop to a thread would double their time."""

    def __init__(self, url: str, namespace: str) -> None:
        self._url, self._namespace = url, namespace
        # The library's own time limit would cost a task for each command.
        self._pool: Any = redis.asyncio.ConnectionPool.from_url(url, socket_timeout=None, **_options(url))

    async def run(self, script: str, **arguments: Any) -> Any:
        with _faults(self._url):
            async with asyncio.timeout(_TIMEOUT_S):
                try:
                    return await self._ask(*command(script, self._namespace, arguments))
                except NoScriptError:
                    return await self._ask(*command(script, self._namespace, arguments, is_known=False))

    async def aclose(self) -> None:
        await self._pool.disconnect()

    async def _ask(self, *words: str | int) -> Any:
        connection = await self._pool.get_connection()
        try:
            await connection.send_command(*words)
            return await connection.read_response()
        except redis.ReadOnlyError:
            await connection.disconnect()
            raise
        finally:
            await self._pool.release(connection)


class Listener:
    """Hears channels. Messages are hints: one that is missed only delays its receiver's next look."""

    def __init__(self, connection: Connection, *channels: str) -> None:
        self._connection, self._channels = connection, channels
        self._subscription: Any = None

    def wait(self, timeout_s: float) -> list[str]:
        """Returns as soon as there are messages, and also just after connecting, when some may be lost."""
        try:
            with self._connection.redis() as client:
                if self._subscription is None:
                    self._subscription = client.pubsub()
                    self._subscription.subscribe(*self._channels)
                heard = []
                while message := self._subscription.get_message(timeout=timeout_s):
                    timeout_s = 0
                    if message["type"] == "message":
                        heard.append(message["data"])
                return heard
        except Unavailable:
            self.close()
            raise

    def close(self) -> None:
        if self._subscription is not None:
            self._subscription.close()
            self._subscription = None
