"""Signing in with a bearer token, and out."""

from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response

from runyard_api.pages.access import FORMS_OF_READERS, Form, admit, local_address
from runyard_api.pages.rendering import page, redirect
from runyard_api.pages.site import OnSite

router = APIRouter()

_KEPT_S = 7 * 86400


@router.get("/sign-in")
def ask_for_token(request: Request, site: OnSite, next: str = "/") -> Response:
    return page(request, "sign_in", back=local_address(next), refusal=None, by_link=bool(site.guest))


@router.post("/sign-in")
def sign_in(request: Request, site: OnSite, form: Form) -> Response:
    back = form["back"]
    try:
        visitor, refusal = admit(site, form.get("token", "").strip()), "this token is not valid"
    except HTTPException as wrong_role:
        visitor, refusal = None, wrong_role.detail
    if visitor is None:
        return page(request, "sign_in", 403, back=back, refusal=refusal, by_link=bool(site.guest))
    response = redirect(back)
    # Behind a proxy that ends TLS, only the browser's own word tells that it used HTTPS.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    value = quote(visitor.token, safe="")
    response.set_cookie(site.cookie, value, _KEPT_S, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out", dependencies=FORMS_OF_READERS)
def sign_out(site: OnSite) -> Response:
    response = redirect("/sign-in")
    response.delete_cookie(site.cookie, httponly=True)
    return response
