from functools import partial

import pytest

from tests.proof.oracle.regressions import Regression


@pytest.fixture
def regression(project, case_for):
    return partial(Regression, project, case_for)
