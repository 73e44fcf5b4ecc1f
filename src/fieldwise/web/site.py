"""Where the page is served: on loopback, or to other machines over TLS."""

import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fieldwise.errors import InputError

_LOOPBACK = "127.0.0.1"
_EVERY_ADDRESS = ("0.0.0.0", "::")


@dataclass(frozen=True)
class Site:
    host: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    proxy: str | None = None
    """The address at which a TLS proxy in front is reached."""

    def __post_init__(self) -> None:
        if self.host and not (self.certificate or self.proxy):
            raise InputError(
                "With --host, the links and your data would cross the network in the clear. Add --certificate FILE, "
                "or --proxy https://ADDRESS if a TLS proxy stands in front."
            )
        if self.proxy and not self.proxy_origin:
            raise InputError(f"--proxy needs an address such as https://label.example.org, not {self.proxy!r}.")
        if self.key and not self.certificate:
            raise InputError("--key goes with --certificate.")
        if self.certificate:
            for file in filter(None, [self.certificate, self.key]):
                file.stat()
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
            except ssl.SSLError as error:
                raise InputError(
                    f"{self.certificate} is no certificate with its key. Give PEM files, with the key in the same one "
                    "or in --key FILE, and without a passphrase."
                ) from error

    @property
    def proxy_origin(self) -> str | None:
        """As a browser spells it."""
        try:
            parts = urlsplit(self.proxy or "")
        except ValueError:
            return None
        is_plain = parts.scheme == "https" and parts.hostname and not (parts.query or parts.fragment or parts.username)
        return f"https://{parts.netloc.lower().removesuffix(':443')}" if is_plain else None

    def listen(self, port: int) -> socket.socket:
        """Port 0 is any that is free."""
        host = self.host or _LOOPBACK
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            other = f", or {host} is not this machine" * bool(self.host)
            raise InputError(f"Port {port} is in use, or is not yours to use{other}. Choose another --port.") from error

    def address(self, port: int) -> str:
        """What the links start with."""
        if self.proxy:
            return self.proxy.rstrip("/")
        host = socket.gethostname() if self.host in _EVERY_ADDRESS else self.host or _LOOPBACK
        return f"{'https' if self.certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
