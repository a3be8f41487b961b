import pytest

from tests.projects import Project
from tests.proof.reading.specimens import FILES, Specimen
from triage.drafts import Drafts


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("specimen"))
    commit = project.commit(FILES)
    with Drafts.temporary(project.repository) as drafts:
        yield Specimen(drafts, commit)
