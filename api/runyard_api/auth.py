"""Who may call what. An admin may do everything."""

import hmac
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from runyard_api.services import Using
from runyard_core.resources import Role

_bearer = HTTPBearer(auto_error=False)


def _role(services: Using, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Role:
    if given:
        if hmac.compare_digest(given.credentials.encode(errors="replace"), services.admin_token.encode()):
            return "admin"
        if holder := services.store.access.holder(given.credentials):
            return holder.role
    problem = "this token is not valid" if given else "no token was given"
    detail = f"{problem}; set RUNYARD_TOKEN, or send the header Authorization: Bearer TOKEN"
    raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _allowing(*roles: Role) -> list[Any]:
    async def check(role: Annotated[Role, Depends(_role)]) -> None:
        if role != "admin" and role not in roles:
            raise HTTPException(
                403, f"a {role} token may not do this; it needs {' or '.join([*roles, 'admin'])}"
            )

    return [Depends(check)]


ADMINS = _allowing()
SUBMITTERS = _allowing("submit")
READERS = _allowing("read", "submit")
WORKERS = _allowing("worker")
