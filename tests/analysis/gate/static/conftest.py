import pytest

from tests.analysis.gate.static.specimens import FILES, Specimen
from tests.projects import Project
from triage.base.scratch_repository import ScratchRepository


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("specimen"))
    commit = project.commit(FILES)
    with ScratchRepository.temporary(project.repository) as scratch:
        yield Specimen(scratch, commit)
