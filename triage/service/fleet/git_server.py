"""Serve a job's source by git's own protocol, so that its runner needs no GitHub token."""

import os
import re
import subprocess
import tempfile
from collections.abc import Generator
from math import inf
from pathlib import Path

from triage.analysis.jobs.protocol import JobPayload
from triage.base.errors import InputError
from triage.base.git import Repository
from triage.base.scratch_repository import ScratchRepository
from triage.github.clones import fetch_objects
from triage.service.runtime.state import Service

_WANT = re.compile(rb"want ([0-9a-f]{64}|[0-9a-f]{40})")
_UPLOAD_PACK = (
    *("git", "-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true"),
    *("upload-pack", "--stateless-rpc"),
)
_CHUNK_BYTES = 1 << 16


def job_source(service: Service, payload: JobPayload) -> Repository:
    """Return a job's source. Its commits were fetched earlier, so the clone need not be fresh."""
    path = Path(payload.path)
    if payload.repository and path.parent == service.settings.home / "clones":
        return service.clone(payload.repository, inf).repository
    return Repository.open(path)


def upload_pack(source: Repository, request: bytes | None) -> Generator[bytes, None, None]:
    """Yield the reply to one request of git's protocol 2; for None, the server's capabilities.

    It comes from a repository that has only the objects and tags, and so has no branch, hook or
    credential of the source's. The first chunk is empty, and comes once all is ready.
    """
    with ScratchRepository.temporary(source) as view, tempfile.TemporaryFile() as asked:
        view.copy_tags()
        if wanted := b"\n".join(_WANT.findall(request or b"")).decode():
            listed = view.repository.git("cat-file", "--batch-check", stdin=wanted + "\n")
            lacking = re.findall(r"^(\w+) missing$", listed, re.MULTILINE)
            if lacking and any(view.borrowed.glob("pack/*.promisor")):
                fetch_objects(source, lacking)
            # Told of a shallow commit that it lacks, a partial clone fetches it, without end.
            if " commit " in listed and b"deepen " not in (request or b""):
                raise InputError("commits are given only to a fetch with --depth")
        asked.write(request or b"")
        asked.seek(0)
        variables = {"PATH": os.environ.get("PATH", ""), "GIT_PROTOCOL": "version=2"}
        with subprocess.Popen(
            [*_UPLOAD_PACK, *["--advertise-refs"] * (request is None), str(view.folder)],
            stdin=asked,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=variables | dict(view.repository.variables),
        ) as process:
            assert process.stdout is not None
            try:
                yield b""
                while chunk := os.read(process.stdout.fileno(), _CHUNK_BYTES):
                    yield chunk
            finally:
                process.kill()
