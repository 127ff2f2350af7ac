"""HTTP to the API, for the client and for workers."""

from urllib.parse import urlsplit

import httpx

from runyard_core.errors import BadInput


def http_client(url: str, token: str | None) -> httpx.Client:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it needs a scheme and a host")
        return httpx.Client(
            base_url=url.rstrip("/").removesuffix("/v1"),
            headers={"authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=10),
            # A proxy that the environment names for the outside world cannot reach our loopback.
            trust_env=parts.scheme == "https" or parts.hostname not in ("127.0.0.1", "localhost", "::1"),
        )
    except (ValueError, httpx.InvalidURL) as error:
        raise BadInput(f"RUNYARD_URL: {url!r} is no URL ({error}); expected http://HOST:PORT") from None


def detail_of(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {response.status_code} from {response.url}; is that a Runyard server?"
