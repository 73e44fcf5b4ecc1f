"""Who has a link to a job's page. The tokens lie in a file that only its owner can read, and never in the ledger."""

import json
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fieldwise.answers.history import OWNER
from fieldwise.atomic import replacing
from fieldwise.errors import InputError
from fieldwise.tables.names import listed

TEAM = ".fieldwise-team.json"
_LONGEST_NAME = 40


def new_token() -> str:
    return secrets.token_urlsafe(18)


@dataclass
class Team:
    folder: Path
    tokens: dict[str, str] = field(default_factory=dict)
    """By name. Other threads may read it, as it is replaced whole."""
    port: int = 0
    """The one that their links have."""

    @classmethod
    def read(cls, folder: Path) -> "Team":
        try:
            stored = json.loads((folder / TEAM).read_bytes())
            return cls(folder, {name: str(token) for name, token in stored["tokens"].items()}, int(stored["port"]))
        except (FileNotFoundError, NotADirectoryError):
            return cls(folder)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{folder / TEAM} is damaged. Remove it, and give --team again for new links.") from None

    def revoke(self, names: Sequence[str]) -> None:
        """Their answers stay."""
        gone = {name.casefold() for name in names}
        if unknown := gone - {name.casefold() for name in self.tokens}:
            raise InputError(f"{listed(sorted(unknown))} has no link to revoke.")
        self._save({name: token for name, token in self.tokens.items() if name.casefold() not in gone})

    def invite(self, names: Sequence[str], authors: Iterable[str]) -> None:
        """Whoever has a link keeps it. A name is spelled as it is among the `authors` of the answers so far."""
        tokens, spelled = dict(self.tokens), {name.casefold(): name for name in (*authors, *self.tokens)}
        for name in names:
            if name.casefold() == OWNER:
                raise InputError(f"{OWNER!r} is whoever gives this command, and has a link already.")
            if len(name) > _LONGEST_NAME or not name.isprintable() or name.startswith(":"):
                raise InputError(f"Give --team plain names of at most {_LONGEST_NAME} characters, as in ann,bob.")
            tokens.setdefault(spelled.setdefault(name.casefold(), name), new_token())
        self._save(tokens)

    def settle_on(self, port: int) -> None:
        self.port = port
        self._save(self.tokens)

    def _save(self, tokens: dict[str, str]) -> None:
        if tokens:
            with replacing(self.folder / TEAM, 0o600) as scratch:
                scratch.write_text(json.dumps({"port": self.port, "tokens": tokens}), encoding="utf-8")
        else:
            (self.folder / TEAM).unlink(missing_ok=True)
        self.tokens = tokens
