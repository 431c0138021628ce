"""The HTTP listener, and who may be served and see rows and ids."""

import base64
import contextlib
import hmac
import logging
import socket
import socketserver
import ssl
import sys
import threading
from collections.abc import Callable, Mapping
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from monitor.config.alerts import moment
from monitor.config.web import Auth, Tls, Web
from monitor.errors import UserError

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 128
_PROBES = "/-/"


class Request(NamedTuple):
    """`trusted` says whether the client may see rows and ids."""

    query: Mapping[str, str]
    trusted: bool

    def time(self, key: str, default: int = 0) -> int:
        try:
            return moment(self.query[key]) if key in self.query else default
        except ValueError as error:
            raise Refused(f"{key}: {error}") from None


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


class Refused(UserError):
    """The client is sent the message, with this status."""

    def __init__(self, text: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(text)
        self.status = status


Route = Callable[[Request], Reply]
Routes = Mapping[str, Route]


def json_route(answer: Callable[[Request], object], *parameters: str) -> Route:
    """If `parameters` are named, any other is refused: to ignore it would give a wrong answer."""

    def route(request: Request) -> Reply:
        try:
            for key in request.query.keys() - parameters if parameters else ():
                raise Refused(f"unknown parameter {key!r}; there are {', '.join(parameters)}")
            body = msgspec.json.encode(answer(request))
        except Refused as error:
            return Reply(f"{error}\n".encode(errors="replace"), status=error.status)
        return Reply(body, "application/json", headers=(("Cache-Control", "no-store"),))

    return route


class Listener(socketserver.ThreadingTCPServer):
    """Each connection has a thread. Past the limit the oldest is cut, so none blocks a scrape.

    Where `web` has no authentication, the clients that send its `token` are trusted.
    """

    token: str | None = None

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MOST_CONNECTIONS

    def __init__(self, address: tuple[str, int], web: Web, routes: Routes) -> None:
        self.routes = routes
        self.secure(web)
        self._connections: dict[socket.socket, None] = {}
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            place = f"{address[0]}:{address[1]}"
            raise UserError(f"cannot listen on {place}: {error.strerror}") from None
        self.host, self.port = self.socket.getsockname()[:2]
        threading.Thread(target=self.serve_forever, name="http", daemon=True).start()

    def secure(self, web: Web) -> None:
        """For new connections. The files are read again, so certificates can be renewed."""
        self._tls, self.web = tls_context(web.tls) if web.tls else None, web

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self._tls else 'http'}://{host}:{self.port}"

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, client = super().get_request()
        if self._tls:  # the handshake is left to the connection's own thread
            connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        self._connections[connection] = None
        for oldest in list(self._connections)[:-MOST_CONNECTIONS]:
            self._connections.pop(oldest, None)
            with contextlib.suppress(OSError):
                socket.socket.shutdown(oldest, socket.SHUT_RDWR)
        return connection, client

    def close_request(self, request: Any) -> None:
        self._connections.pop(request, None)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # that is only a client going away
            log.exception("a request failed")


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    timeout = 10

    def do_GET(self) -> None:
        reply = self._reply()
        self.send_response(reply.status)
        headers = {
            "Content-Type": reply.content_type,
            "Content-Length": str(len(reply.body)),
            "X-Content-Type-Options": "nosniff",
        }
        for name, value in (headers | dict(reply.headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return "aucmon"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _reply(self) -> Reply:
        (path, _, query), web = self.path.partition("?"), self.server.web
        if web.auth and not path.startswith(_PROBES) and not is_authorized(web.auth, self.headers):
            challenge = (("WWW-Authenticate", 'Basic realm="aucmon"'),)
            return Reply(b"unauthorized\n", status=HTTPStatus.UNAUTHORIZED, headers=challenge)
        if not (route := self.server.routes.get(path)):
            return Reply(b"not found\n", status=HTTPStatus.NOT_FOUND)
        certified = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
        trusted = bool(web.auth or certified) or has_token(self.server.token, self.headers)
        return route(Request(dict(parse_qsl(query)), trusted))


def tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    key, wanted = "cert_file and key_file", "a certificate and its unencrypted key"
    try:
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
        if tls.client_ca_file:
            key, wanted = "client_ca_file", "certificates"
            context.load_verify_locations(tls.client_ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise UserError(f"web.tls.{key}: should hold {wanted}, as PEM: {error.strerror}") from None
    return context


def is_authorized(auth: Auth, headers: Message) -> bool:
    scheme, _, given = headers.get("Authorization", "").partition(" ")
    basic = base64.b64encode(f"{auth.username}:{auth.password}".encode()).decode()
    wanted = {"basic": auth.password and basic, "bearer": auth.token}.get(scheme.lower())
    return bool(wanted) and hmac.compare_digest(given.strip().encode(), str(wanted).encode())


def has_token(token: str | None, headers: Message) -> bool:
    return token is not None and is_authorized(Auth(token=token), headers)
