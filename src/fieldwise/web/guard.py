"""Let in only the person who was given the address.

The token is the first part of every path, since a cookie would be sent to every other port of this machine too. Host
and Origin are checked against pages of other sites, also where their names resolve to this machine.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, as through an SSH tunnel
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self.path = app, f"/{secrets.token_urlsafe(18)}/"
        self.one_time_path = f"/{secrets.token_urlsafe(18)}/"
        """Leads to the page once. Other users can read the address that a browser is started with."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app_for(scope)(scope | {"root_path": self.path[:-1]}, receive, send_with_headers)  # type: ignore[operator]

    def _app_for(self, scope: Scope) -> ASGIApp:
        headers, start = Headers(scope=scope), f"{scope['path']}/".encode()[: len(self.path)]
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host) or headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This page answers only to itself, on this machine.", 403)
        if self.one_time_path and secrets.compare_digest(start, self.one_time_path.encode()):
            self.one_time_path = ""
            return RedirectResponse(self.path)
        if not secrets.compare_digest(start, self.path.encode()):
            return PlainTextResponse("Open the whole address that `fieldwise label` printed. It is new each time.", 403)
        return self._app if scope["path"] != self.path[:-1] else RedirectResponse(self.path)
