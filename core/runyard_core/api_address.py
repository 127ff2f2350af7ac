"""The address of the API and its refusals, as both the client and workers read them."""

import json
from dataclasses import dataclass
from urllib.parse import urlsplit

from runyard_core.errors import BadInput


@dataclass(frozen=True)
class Address:
    base: str
    """Paths that begin with /v1 go after it."""
    is_direct: bool
    """A proxy that the environment names for the outside world cannot reach our loopback."""

    @classmethod
    def of(cls, url: str) -> "Address":
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("it needs a scheme and a host")
        except ValueError as error:
            raise no_url(url, error) from None
        is_loopback = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
        return cls(url.rstrip("/").removesuffix("/v1"), is_loopback)


def no_url(url: str, why: Exception) -> BadInput:
    return BadInput(f"RUNYARD_URL: {url!r} is no URL ({why}); expected http://HOST:PORT")


def detail_in(body: bytes, status: int, url: object) -> str:
    try:
        return str(json.loads(body)["detail"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {status} from {url}; is that a Runyard server?"
