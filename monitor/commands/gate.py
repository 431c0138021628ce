"""`aucmon gate`."""

import base64
import logging
import os
import ssl
import time
from argparse import Namespace
from http import HTTPStatus
from http.client import HTTPException
from urllib.parse import urlencode
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, Request

import msgspec
from pydantic import TypeAdapter, ValidationError

from monitor.config.base import WebAddress, is_one_word
from monitor.config.file import explain
from monitor.errors import UserError, explained, printable
from monitor.measures.bars import EXIT_STATUS, FAIL, PASS, UNDECIDED

log = logging.getLogger(__name__)

_POLL_SECONDS, _TIMEOUT_SECONDS, _MOST_BYTES = 5, 10, 8 << 20


class _Unreachable(UserError):
    """It may be restarting, so it is worth asking again."""


class _Answer(msgspec.Struct):
    monitor: str
    model: str
    version: str | None
    verdict: str
    reason: str
    wait: str | None = None


def gate(arguments: Namespace) -> int:
    if not (arguments.model or arguments.version):
        raise UserError("name the candidate, with --model or --version")
    opener, request = _opener(arguments), _request(arguments)
    deadline, said = time.monotonic() + arguments.wait / 1000, ""
    while True:
        is_last = time.monotonic() >= deadline
        try:
            gates = _gates(opener, request, arguments)
        except _Unreachable as error:
            if is_last:
                raise
            reason = str(error)
        else:
            verdict, reason = _decide([answer for answer, _ in gates])
            if verdict != UNDECIDED or is_last:
                break
        if reason != said:
            log.info("waiting: %s", printable(said := reason))
        time.sleep(max(0, min(_POLL_SECONDS, deadline - time.monotonic())))
    if arguments.format == "json":
        outcome = {"verdict": verdict, "reason": reason, "gates": [raw for _, raw in gates]}
        print(msgspec.json.encode(outcome).decode())
    else:
        print(f"{verdict}: {printable(reason)}")
    return EXIT_STATUS[verdict]


def _decide(answers: list[_Answer]) -> tuple[str, str]:
    """There is an answer for each wait. Any one that fails decides, and then any that passes."""
    if not answers:
        return UNDECIDED, "No challenger or new version of that name has been measured."
    if len(places := {f"{one.model} of the monitor {one.monitor}" for one in answers}) > 1:
        raise UserError(f"name one --monitor and --model: it is in {' and '.join(sorted(places))}")
    one = min(answers, key=lambda answer: (answer.verdict != FAIL, answer.verdict != PASS))
    return one.verdict, one.reason + (f" (wait: {one.wait})" if len(answers) > 1 else "")


def _gates(
    opener: OpenerDirector, request: Request, arguments: Namespace
) -> list[tuple[_Answer, msgspec.Raw]]:
    try:
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as reply:
            status, body = reply.status, reply.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        kind = UserError if isinstance(cause, ssl.SSLCertVerificationError) else _Unreachable
        raise kind(f"{arguments.url}: no answer: {cause}") from None
    if status == HTTPStatus.BAD_REQUEST:
        raise UserError(body[:500].decode(errors="replace").strip())
    if status == HTTPStatus.UNAUTHORIZED:
        wanted = "AUCMON_TOKEN, or AUCMON_USERNAME and AUCMON_PASSWORD"
        raise UserError(f"{arguments.url}: unauthorized: set {wanted}, as in its web.auth")
    if status != HTTPStatus.OK:
        kind = _Unreachable if status >= HTTPStatus.INTERNAL_SERVER_ERROR else UserError
        raise kind(f"{arguments.url}: it answered HTTP {status}")
    try:
        raw = msgspec.json.decode(body, type=list[msgspec.Raw])
        gates = [(msgspec.json.decode(one, type=_Answer), one) for one in raw]
    except msgspec.DecodeError:
        raise UserError(f"{arguments.url}: the answer is not aucmon's") from None
    return [one for one in gates if one[0].version == (arguments.version or None)]


def _request(arguments: Namespace) -> Request:
    try:
        url = TypeAdapter(WebAddress).validate_python(arguments.url).rstrip("/")
    except ValidationError as error:
        raise UserError(f"--url: {explain(error)}") from None
    query = {key: name for key in ("monitor", "model", "version") if (name := vars(arguments)[key])}
    query |= {key: "off" if bar is None else f"{100 * bar:.12g}%" for key, bar in arguments.gate}
    request = Request(f"{url}/api/gates?{urlencode(query)}")
    if token := os.environ.get("AUCMON_TOKEN", "").strip():
        if not is_one_word(token):
            raise UserError("AUCMON_TOKEN should be one word of ASCII")
        request.add_header("Authorization", f"Bearer {token}")
    elif password := os.environ.get("AUCMON_PASSWORD"):
        pair = os.fsencode(f"{os.environ.get('AUCMON_USERNAME', '')}:{password}")
        request.add_header("Authorization", f"Basic {base64.b64encode(pair).decode()}")
    return request


def _opener(arguments: Namespace) -> OpenerDirector:
    """It follows no redirect, so the credentials go nowhere else."""
    with explained("--ca-file"):
        context = ssl.create_default_context(cafile=arguments.ca_file)
    if arguments.cert_file:
        with explained("--cert-file"):
            context.load_cert_chain(arguments.cert_file, password="")
    opener = OpenerDirector()
    opener.add_handler(HTTPHandler())
    opener.add_handler(HTTPSHandler(context=context))
    return opener
