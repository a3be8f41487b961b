"""Which of CI's runner labels jobs may go to."""

import pytest

from tests.service.fleet.hosts import CPU, NO_LOCAL_RUNNER, disable
from triage.base.service_settings import ActionsSettings
from triage.service.fleet.actions.labels import allowed_label, sync_label_runners
from triage.service.scheduler.reconciler import reconcile
from triage.store.tables.agenda import AgendaRow
from triage.store.tables.dispatches import DispatchRow
from triage.store.tables.runners import store_runner

SETTINGS = ActionsSettings(repository="acme/lab", labels=("linux.g5.*", " Linux.ROCm.gpu.2"))


@pytest.mark.parametrize(
    ("logged", "label"),
    [
        ("linux.g5.4xlarge.nvidia.gpu", "linux.g5.4xlarge.nvidia.gpu"),
        ("LINUX.rocm.gpu.2\r\n", "linux.rocm.gpu.2"),
        ("linux.rocm.gpu.24", None),
        ("lf.linux.g5.4xlarge", None),
        ("linux.g5.x, release-signer", None),
        ("linux.g5.${{ secrets.KEY }}", None),
        ("linux.g5.*", None),
        ("linux.g5." + "x" * 100, None),
        (None, None),
    ],
)
def test_only_a_plain_label_that_matches_a_pattern_is_allowed(logged, label):
    assert allowed_label(SETTINGS, logged) == label
    assert allowed_label(None, logged) is None


def test_new_label_patterns_start_waiting_work_and_a_failed_survey_is_repeated(site):
    site.configure(NO_LOCAL_RUNNER, publish=False)
    disable(site, "cuda", "NVIDIA A10G", "550")
    with site.service.database.begin() as session:
        store_runner(session, "cpu", CPU.queue, CPU)
    site.settle()
    assert site.investigation().outcome == "needs-hardware"

    actions = '[fleet]\nattempts = 1\n[actions]\nrepository = "acme/lab"\nlabels = ["ci-*"]'
    site.configure(NO_LOCAL_RUNNER + actions, publish=False)
    sync_label_runners(site.service)
    site.settle()
    (survey,) = site.rows(DispatchRow)
    assert survey.queue == "actions/ci-machine"
    with site.service.database.begin() as session:
        session.get_one(DispatchRow, survey.id).state = "lost"
    reconcile(site.service, 1)
    reconcile(site.service, 1)
    assert site.rows(AgendaRow)[0].due_at is not None
