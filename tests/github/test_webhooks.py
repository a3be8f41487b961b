"""Verifying and parsing webhook deliveries."""

from urllib.parse import urlencode

import pytest

from tests.standin_github.web import Response, Server
from triage.base.errors import InputError
from triage.github.comments import Comment
from triage.github.conversation import comments_on_pull
from triage.github.webhooks import is_signed, parse_delivery

SECRET = "It's a Secret to Everybody"
DOCUMENTED = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
UNDER_NO_SECRET = "sha256=b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad"


def parsed(deliveries):
    return [parse_delivery(delivery.event, delivery.body) for delivery in deliveries]


def test_accepts_githubs_documented_signature_and_no_other():
    assert is_signed(b"Hello, World!", DOCUMENTED, SECRET)
    assert not is_signed(b"Hello, World!\n", DOCUMENTED, SECRET)
    assert not is_signed(b"", UNDER_NO_SECRET, "")
    for signature in (None, "", DOCUMENTED[7:], "sha256=é"):
        assert not is_signed(b"Hello, World!", signature, SECRET)


def test_a_delivered_comment_is_the_one_that_polling_finds(github, api, pull):
    pull.comment("One").delete()
    del github.deliveries[:]
    pull.comment("Two\r\nlines")
    pull.review("Three", "PENDING", comments=[("a.py", 2, "Four")]).submit("APPROVED")
    pull.inline_comments[0].reply("Five")
    delivered = [event for event in parsed(github.deliveries) if isinstance(event, Comment)]
    assert set(delivered) == set(comments_on_pull(api, "acme/widgets", 1))
    assert len(delivered) == 4
    form = urlencode({"payload": github.deliveries[0].body}).encode()
    assert parse_delivery("issue_comment", form) == delivered[0]


def test_all_else_is_a_hint_where_to_look(github, widgets, pull):
    issue, comment = widgets.open_issue("DISABLED test_a"), pull.comment("One")
    del github.deliveries[:]
    comment.edit("/agent stop")
    issue.close()
    head = pull.force_push({"b.py": "new\n"})
    pull.add_job("log")
    assert [
        (hint.event, hint.action, hint.number, hint.is_pull, hint.commit, hint.branch)
        for hint in parsed(github.deliveries)
    ] == [
        ("issue_comment", "edited", 1, True, None, None),
        ("issues", "closed", 2, False, None, None),
        ("push", None, None, False, head, "fix"),
        ("pull_request", "synchronize", 1, True, head, None),
        ("workflow_job", "completed", None, False, head, None),
        ("workflow_run", "completed", None, False, head, None),
    ]
    assert parse_delivery("ping", github.deliveries[0].body) is None
    assert parse_delivery("installation", b'{"action": "created"}') is None


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff",
        b"payload=",
        b'{"action": "created", "repository": {"full_name": "a/b"}}',
    ],
)
def test_a_malformed_delivery_is_bad_input(body):
    with pytest.raises(InputError, match="not a payload"):
        parse_delivery("issue_comment", body)


def test_the_stand_in_posts_signed_deliveries_and_repeats_them(github):
    def receive(request):
        signature = request.headers["X-Hub-Signature-256"]
        return Response(202 if is_signed(request.body, signature, github.webhooks.secret) else 401)

    service = Server(receive)
    github.webhooks.send_to(f"{service.url}/webhook")
    github.add_repository("acme/widgets").open_issue("One").comment("Two")
    github.webhooks.flush()
    first, second = github.deliveries
    first.send(f"{service.url}/webhook")
    service.stop()
    ids = [request.headers["X-GitHub-Delivery"] for request, _ in service.exchanges]
    assert (ids, first.answers) == ([first.id, second.id, first.id], [202, 202])
