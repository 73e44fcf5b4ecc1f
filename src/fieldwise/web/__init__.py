"""Serve the labelling page to those who were given a link."""

import socket
import threading
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import uvicorn

from fieldwise.answers.history import OWNER
from fieldwise.jobs.label.loop import Loop
from fieldwise.web.app import labelling_app
from fieldwise.web.guard import Guard
from fieldwise.web.site import Site

_LAST_POLL_SECONDS = 1.0  # after Finish, in which the other pages hear of it
_GRACE_SECONDS = 2  # for open connections, once it is to end


def serve(
    loop: Loop, site: Site, listening: socket.socket, announce: Callable[[Mapping[str, str]], None], browser: bool
) -> None:
    """Until the job is finished, or Ctrl+C is pressed. `announce` gets each person's link."""

    def stop() -> None:
        threading.Timer(_LAST_POLL_SECONDS, setattr, [server, "should_exit", True]).start()

    guard = Guard(labelling_app(loop, stop), loop.team, site, is_ending=lambda: server.should_exit)
    settings: dict[str, Any] = {"ssl_certfile": site.certificate, "ssl_keyfile": site.key, "proxy_headers": False}
    settings |= {"log_level": "warning", "lifespan": "off", "ws": "none", "timeout_graceful_shutdown": _GRACE_SECONDS}
    server: uvicorn.Server = uvicorn.Server(uvicorn.Config(guard, **settings))
    loop.team.settle_on(port := listening.getsockname()[1])
    address = site.address(port)
    with suppress(KeyboardInterrupt):
        announce({name: f"{address}/{token}/" for name, token in ({OWNER: guard.token} | loop.team.tokens).items()})
        if browser:
            threading.Thread(target=webbrowser.open, args=[f"{address}/{guard.one_time_token}/"], daemon=True).start()
        server.run([listening])
