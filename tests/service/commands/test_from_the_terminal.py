"""`triage agent`."""

import io
import threading

from tests.commands import triage, triage_json
from tests.services import until
from triage.cli.service_setup import exclusive_service
from triage.store.tables.commands import CommandRow, answer_command


def test_without_a_service_it_does_the_work_itself(conversation):
    assert "triage agent 1 fix TEXT" in triage("agent", 1, "PAUSE").stdout
    assert "is paused" in triage("agent", 1, "rerun", 5).stdout
    assert "paused" in triage_json("agent", 1, "status")["answer"].lower()
    assert "triage agent 1 rerun [N] [on RUNNER]" in triage("agent", 1, "help").stdout
    assert "Stopped." in triage("agent", 1, "stop").stdout
    assert conversation.pull.state == "closed"
    assert triage_json("agent", 1, "bisect")["refused"] is True


def test_with_a_service_it_waits_and_the_same_words_are_the_same_command(conversation, monkeypatch):
    site = conversation.site

    def give(*options):
        piped = io.BytesIO(b"\xef\xbb\xbf--- a/x\r\n/agent stop\r\n")
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
        return triage_json("agent", 1, "fix", "-", *options)

    def serve():
        until(waiting.is_set)
        with site.service.database.begin() as session:
            answer_command(session, 1, "Done.")

    queued = give("--no-wait")
    assert (queued["text"], queued["answer"]) == ("--- a/x\n/agent stop", None)
    waiting = threading.Event()
    monkeypatch.setattr("triage.cli.progress.Progress.say", lambda *_: waiting.set())
    with exclusive_service(site.service):
        threading.Thread(target=serve, daemon=True).start()
        assert give() == queued | {"answer": "Done.", "refused": False}
    assert len(site.rows(CommandRow)) == 1


def test_bad_input_stores_nothing_and_a_pause_holds_a_foreground_investigation(conversation):
    assert "Did you mean `triage agent 1 rerun" in triage("agent", 1, "rerum", status=2).stderr
    assert "no investigation 9" in triage("agent", 9, "pause", status=2).stderr
    assert conversation.commands == []
    triage("agent", 1, "pause")
    assert (
        "triage agent 1 resume"
        in triage("investigate", conversation.site.issue.url, status=2).stderr
    )
    assert conversation.site.investigation().runs == 0
