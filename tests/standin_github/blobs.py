"""A store of files on a port of its own, as GitHub's logs and a project's log buckets are."""

import secrets

from tests.standin_github.web import Response, Server


class BlobStore(Server):
    def __init__(self):
        super().__init__(self._serve)
        self._files = {}
        self._signed = {}

    def put(self, path, *answers):
        """Serve bytes or Responses at `path`, in turn; the last one stays."""
        self._files[path] = [a if isinstance(a, Response) else Response(200, a) for a in answers]
        return self.url + path

    def sign(self, content):
        """Return a link that works once, as a short-lived one does for a slow retry."""
        signature = secrets.token_hex(8)
        self._signed[signature] = (
            content if isinstance(content, Response) else Response(200, content)
        )
        return f"{self.url}/signed?sig={signature}"

    def _serve(self, request):
        if "Authorization" in request.headers:
            self.problems.append(f"a credential was sent to the blob store for {request.path}")
            return _error(403, "AuthenticationFailed")
        if request.path == "/signed":
            return self._signed.pop(request.query["sig"], _error(403, "AuthenticationFailed"))
        answers = self._files.get(request.path, [_error(404, "BlobNotFound")])
        return answers.pop(0) if len(answers) > 1 else answers[0]


def _error(status, code):
    body = f'<?xml version="1.0"?><Error><Code>{code}</Code></Error>'.encode()
    return Response(status, body, {"Content-Type": "application/xml"})
