"""The HTTP client for the service's runner routes."""

import gzip
import json
from typing import Any

import httpx

from triage.analysis.jobs.protocol import (
    PROTOCOL_VERSION,
    VERSION_HEADER,
    ClaimedJob,
    FinishedTrial,
    JobClaim,
    JobOutcome,
    JobToken,
    Registration,
    RegistrationReply,
    Unreachable,
)
from triage.base.codec import dump, load
from triage.base.errors import InputError

_COMPRESS_FROM_BYTES = 10_000


class HttpRunnerApi:
    """The RunnerApi over HTTP. Each call is made once, and is safe to repeat."""

    def __init__(self, url: str, token: str) -> None:
        self.url, self._token = f"{url.rstrip('/')}/desk", token
        self._client = httpx.Client(timeout=httpx.Timeout(60, connect=5))

    def register(self, registration: Registration) -> RegistrationReply:
        return load(RegistrationReply, self._post("greet", self._token, registration))

    def claim(self, claim: JobClaim) -> ClaimedJob | None:
        claimed = self._post("claim", self._token, claim)
        return None if claimed is None else load(ClaimedJob, claimed)

    def heartbeat(self, token: JobToken, label: str) -> bool:
        return bool(self._post("beat", token.bearer, label))

    def save_trial(self, token: JobToken, finished: FinishedTrial) -> bool:
        return bool(self._post("keep", token.bearer, finished))

    def finish(self, token: JobToken, outcome: JobOutcome) -> bool:
        return bool(self._post("close", token.bearer, outcome))

    def _post(self, action: str, bearer: str, value: object) -> Any:
        body = json.dumps(dump(value)).encode()
        headers = {"Authorization": f"Bearer {bearer}", VERSION_HEADER: PROTOCOL_VERSION}
        if len(body) >= _COMPRESS_FROM_BYTES:
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        try:
            reply = self._client.post(f"{self.url}/{action}", content=body, headers=headers)
        except httpx.TransportError as error:
            raise Unreachable(f"{self.url} does not answer ({type(error).__name__})") from None
        if reply.status_code == 410:
            return None
        # A proxy gives these while the service restarts. A 500 would only come again.
        if reply.status_code in (408, 429, 502, 503, 504):
            raise Unreachable(f"{self.url} answers {reply.status_code}")
        try:
            answer = json.loads(reply.content)
            if reply.status_code == 200:
                return answer
            if reply.status_code in (400, 401, 403, 413):
                raise InputError(str(answer["detail"]))
        except (ValueError, KeyError, TypeError):
            pass
        raise InputError(
            f"{self.url} answers {reply.status_code}, and not as triage does; "
            "check the service's address and its log"
        )

    def close(self) -> None:
        self._client.close()
