"""Let in only those who were given a link, and tell the app who each is.

The token is the first part of every path, since a cookie would be sent to every other port of this machine too. Host
and Origin are checked against pages of other sites, also where their names resolve to this machine. Over TLS, the
certificate does that for the Host.
"""

import re
import secrets
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fieldwise.answers.history import OWNER
from fieldwise.jobs.label.team import Team, new_token
from fieldwise.web.site import Site

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, as through an SSH tunnel
_HEADERS = {  # The report, which the page opens from memory, is under this policy too, and has its styles inline.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, team: Team, site: Site, is_ending: Callable[[], bool]) -> None:
        self._app, self._team, self._site, self._is_ending = app, team, site, is_ending
        self.token = new_token()
        """The owner's, which is new each time."""
        self.one_time_token = new_token()
        """Leads to the owner's page once. Other users can read the address that a browser is started with."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # A page that polls over a connection which stays open would keep the server from ending.
                MutableHeaders(scope=message).update(_HEADERS | ({"connection": "close"} if self._is_ending() else {}))
            await send(message)

        token = scope["path"][1:].partition("/")[0]
        people = ({OWNER: self.token} | self._team.tokens).items()
        person = next((name for name, own in people if _is_same(token, own)), None)
        inner = {**scope, "root_path": f"/{token}", "user": person}
        await self._app_for(scope, token, person)(inner, receive, send_with_headers)

    def _app_for(self, scope: Scope, token: str, person: str | None) -> ASGIApp:
        if not self._is_own(Headers(scope=scope)):
            return PlainTextResponse("This page answers only to itself, at the address that was printed.", 403)
        if _is_same(token, self.one_time_token):
            self.one_time_token = ""
            return RedirectResponse(f"../{self.token}/")
        if person is None:
            advice = "Open the whole link that `fieldwise label` printed. The owner's is new each time."
            return PlainTextResponse(f"This link is not valid, or has been revoked. {advice}", 403)
        return self._app if scope["path"] != f"/{token}" else RedirectResponse(f"./{token}/")

    def _is_own(self, headers: Headers) -> bool:
        site, host = self._site, headers.get("host", "")
        origin = site.proxy_origin or f"{'https' if site.certificate else 'http'}://{host}"
        return headers.get("origin", origin) == origin and bool(
            site.proxy or site.certificate or _OWN_HOST.fullmatch(host)
        )


def _is_same(given: str, token: str) -> bool:
    return bool(token) and secrets.compare_digest(given.encode(errors="replace"), token.encode())
