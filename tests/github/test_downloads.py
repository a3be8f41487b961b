"""Allowed hosts, retries and limits of downloads."""

import gzip

import pytest

from tests.standin_github.blobs import BlobStore
from tests.standin_github.web import Response
from triage.base.errors import InputError
from triage.base.settings import Settings
from triage.github.downloads import Downloads


def fetch(url, **options):
    return Downloads(Settings()).fetch(url, "fetch it", b"".join, **options)


def redirect(url):
    return Response(302, headers={"Location": url})


def test_a_host_is_reached_only_once_it_is_listed(github):
    other = BlobStore()
    direct = other.put("/log", b"text")
    indirect = github.blobs.put("/moved", redirect(direct))
    disguised = f"http://{github.blobs.host}@{other.host}/log"
    for url in (direct, indirect, disguised):
        with pytest.raises(InputError, match=f"{other.url} is not an allowed host"):
            fetch(url)
    # A name without a port stands for HTTPS on the usual one.
    github.configure(hosts=["127.0.0.1"])
    with pytest.raises(InputError, match=r"add it to evidence\.hosts"):
        fetch(direct)
    assert other.exchanges == []
    github.configure(hosts=[other.host.replace("127.0.", "127.*")])
    assert fetch(indirect) == b"text"
    other.stop()


def test_tries_again_from_the_start_after_a_broken_stream_or_a_500(github):
    answers = (Response(200, b"whole text", cut_short=True), Response(500), b"whole text")
    assert fetch(github.blobs.put("/log", *answers)) == b"whole text"


def test_refuses_endless_redirects_and_what_unpacks_past_the_limit(github):
    with pytest.raises(InputError, match="redirects without end"):
        fetch(github.blobs.put("/loop", redirect("/loop")))
    packed = Response(200, gzip.compress(bytes(5000)), {"Content-Encoding": "gzip"})
    with pytest.raises(InputError, match="over 1,000 bytes"):
        fetch(github.blobs.put("/large", packed), limit=1000)
