"""Serve the labelling page to this machine alone."""

import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from fieldwise.errors import InputError
from fieldwise.jobs.label.loop import Loop
from fieldwise.web.app import labelling_app
from fieldwise.web.guard import Guard

_LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 is any that is free."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} is in use, or is not yours to use. Choose another --port.") from error


def serve(loop: Loop, listening: socket.socket, announce: Callable[[str], None], browser: bool) -> None:
    """Until the job is finished, or Ctrl+C is pressed. `announce` gets the page's address."""

    def stop() -> None:
        server.should_exit = True

    guard = Guard(labelling_app(loop, stop))
    server = uvicorn.Server(uvicorn.Config(guard, log_level="warning", lifespan="off", ws="none", proxy_headers=False))
    site = f"http://{_LOOPBACK}:{listening.getsockname()[1]}"
    with suppress(KeyboardInterrupt):
        announce(site + guard.path)
        if browser:
            threading.Thread(target=webbrowser.open, args=[site + guard.one_time_path], daemon=True).start()
        server.run([listening])
