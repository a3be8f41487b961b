"""A small HTTP server on loopback that hands each request to one function."""

import json
import threading
import traceback
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body) if self.body else None


@dataclass
class Response:
    status: int = 200
    # Bytes are sent as they are, and anything else as JSON.
    body: object = b""
    headers: dict = field(default_factory=dict)
    # Hang up halfway through the body.
    cut_short: bool = False


class HttpError(Exception):
    """Raised by a route to answer with an error in GitHub's form."""

    def __init__(self, status, message, *, headers=None, errors=None):
        body = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        self.response = Response(status, body | ({"errors": errors} if errors else {}))
        self.response.headers |= headers or {}


class Server:
    def __init__(self, answer):
        self.exchanges = []
        # Whatever should fail the test: a crash, an unknown route, a breach of the schema.
        self.problems = []
        self._answer = answer
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.respond = self._respond
        self.host = f"127.0.0.1:{self._http.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def _respond(self, request):
        try:
            response = self._answer(request)
        except HttpError as error:
            response = error.response
        except Exception:
            self.problems.append(f"{request.method} {request.path}: {traceback.format_exc()}")
            response = HttpError(400, "The stand-in crashed").response
        self.exchanges.append((request, response))
        return response


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def _serve(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        sent = self._body()
        if len(sent) < int(self.headers["Content-Length"] or 0):
            return  # The client was killed after its headers.
        request = Request(self.command, unquote(url.path), query, self.headers, sent)
        response = self.server.respond(request)
        body, headers = response.body, response.headers
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers = {"Content-Type": "application/json; charset=utf-8"} | headers
        try:
            self.send_response(response.status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if response.cut_short else body)
        except ConnectionError:
            pass  # Clients hang up on purpose, and tests kill them.

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_):
        pass
