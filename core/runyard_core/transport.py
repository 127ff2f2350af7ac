"""HTTP through httpx, for the client and the webhook."""

import httpx

from runyard_core.api_address import Address, detail_in, no_url


def http_client(url: str, token: str | None) -> httpx.Client:
    address = Address.of(url)
    try:
        return httpx.Client(
            base_url=address.base,
            headers={"authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(300, connect=10),
            trust_env=not address.is_direct,
        )
    except (ValueError, httpx.InvalidURL) as error:
        raise no_url(url, error) from None


def detail_of(response: httpx.Response) -> str:
    return detail_in(response.content, response.status_code, response.url)
