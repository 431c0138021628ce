"""The files through which commands reach a daemon: requests with their answers, and its token.

Only who may write the state directory may make a request. The token lets a person see rows and
ids, where the config has no authentication.
"""

import os
import secrets
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import msgspec

from monitor.errors import UserError, explained
from monitor.times import FAR_AHEAD, now_ms

_TOKEN_FILE, _TOKEN_BYTES = "token", 24


class Accept(msgspec.Struct):
    """Without a `model`, for every model of the monitor. It lapses at `expires_at`, in case
    the command that asked was killed before it could withdraw it.
    """

    monitor: str
    model: str | None = None
    expires_at: int = FAR_AHEAD


class Answer(msgspec.Struct):
    done: bool
    text: str


def ask(state: Path, request: Accept, seconds: float) -> Answer | None:
    """None if no daemon took the request in time, in which case it is withdrawn."""
    path = state / f"{uuid.uuid4().hex}.request"
    answer = path.with_suffix(".answer")
    try:
        _put(path, msgspec.structs.replace(request, expires_at=now_ms() + round(1000 * seconds)))
    except OSError as error:
        raise UserError(f"state.directory: cannot write to {state}: {error.strerror}") from None
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            if answer.exists():
                return msgspec.json.decode(answer.read_bytes(), type=Answer)
            time.sleep(0.1)
        return None
    finally:
        path.unlink(missing_ok=True)
        answer.unlink(missing_ok=True)


def take(state: Path) -> Iterator[tuple[Path, Accept]]:
    """Each request once. One that cannot be read is dropped."""
    for path in sorted(state.glob("*.request")):
        try:
            data = path.read_bytes()
            path.unlink()
            request = msgspec.json.decode(data, type=Accept)
        except (OSError, msgspec.MsgspecError):
            continue
        if now_ms() <= request.expires_at:
            yield path, request


def answer(request: Path, reply: Answer) -> None:
    _put(request.with_suffix(".answer"), reply)


def _put(path: Path, message: msgspec.Struct) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(message))
    draft.replace(path)


def read_token(directory: Path) -> str | None:
    """None if no daemon has made one there."""
    with explained(path := directory / _TOKEN_FILE):
        text = path.read_text("ascii", "ignore").strip() if path.exists() else ""
    return text if len(text) >= _TOKEN_BYTES else None


def token_of(directory: Path) -> str:
    """It outlasts restarts. Only the daemon's own user can read it."""
    if token := read_token(directory):
        return token
    token = secrets.token_urlsafe(_TOKEN_BYTES)
    with explained(path := directory / _TOKEN_FILE):
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(token)
    return token
