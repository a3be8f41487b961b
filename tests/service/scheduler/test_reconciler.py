"""What a reconcile pass leaves on the agenda."""

from datetime import timedelta

from triage.base.clock import now
from triage.github.errors import RateLimitError
from triage.investigation.rounds import driver_lock
from triage.service.runtime.state import Waiting
from triage.service.scheduler.reconciler import MOST_PASSES, reconcile, reconcile_while_due
from triage.store.tables.agenda import AgendaRow, wake
from triage.store.tables.investigations import InvestigationRow, RunRow


def after_a_pass(site, monkeypatch, *pipelines):
    monkeypatch.setattr("triage.service.scheduler.reconciler.PIPELINES", pipelines)
    reconcile(site.service, site.ask())
    return site.rows(AgendaRow)[0]


def raising(error):
    def phase(ctx):
        raise error

    return phase


def test_a_wakeup_that_comes_during_a_pass_is_not_lost(either_database, site, monkeypatch):
    def meanwhile(ctx):
        with site.service.database.begin() as session:
            wake(session, ctx.id)

    assert after_a_pass(site, monkeypatch, [meanwhile]).due_at <= now()
    assert after_a_pass(site, monkeypatch, []).due_at is None


def test_an_investigation_that_is_always_due_does_not_keep_its_reconciler(site, monkeypatch):
    passes = []
    pipeline = [passes.append, raising(Waiting(None, 0))]
    monkeypatch.setattr("triage.service.scheduler.reconciler.PIPELINES", [pipeline])
    reconcile_while_due(site.service, site.ask())
    assert len(passes) == MOST_PASSES
    assert site.rows(AgendaRow)[0].due_at <= now()


def test_a_wait_holds_up_its_own_pipeline_only(site, monkeypatch):
    seen = []
    held = [raising(Waiting("a rocm runner")), lambda _: seen.append("held")]
    entry = after_a_pass(site, monkeypatch, held, [lambda _: seen.append("free")])
    assert (seen, entry.waiting, entry.due_at) == (["free"], "a rocm runner", None)


def test_an_error_shows_and_is_tried_again_until_it_passes(site, monkeypatch):
    for failures in (1, 2):
        entry = after_a_pass(site, monkeypatch, [raising(KeyError("a secret"))])
        assert entry.failures == failures and entry.due_at is not None
    assert "KeyError" in entry.trouble and "a secret" not in entry.trouble
    entry = after_a_pass(site, monkeypatch, [raising(RateLimitError(3000, has_token=True))])
    assert entry.due_at > now() + timedelta(seconds=2000)
    entry = after_a_pass(site, monkeypatch, [])
    assert (entry.trouble, entry.failures) == (None, 0)


def test_an_investigation_that_a_terminal_is_driving_is_left_alone(site, monkeypatch, home):
    site.ask()
    with driver_lock(home, site.rows(InvestigationRow)[0].identity):
        entry = after_a_pass(site, monkeypatch, [raising(AssertionError())])
    assert entry.trouble is None and entry.due_at is not None


def test_a_files_tests_are_listed_once_for_all_of_its_issues(site):
    site.configure(publish=False)
    body = "Test file path: `test_planner.py`"
    for name in ("test_removed", "test_renamed"):
        site.ask(site.upstream.open_issue(f"DISABLED {name} (__main__.TestPlanner)", body))
    site.settle()
    assert [row.outcome for row in site.rows(InvestigationRow)] == ["test-gone"] * 2
    assert [run.label for run in site.rows(RunRow)] == ["listing the tests"]
