from functools import partial

import pytest

from tests.analysis.gate.oracle.regressions import Regression


@pytest.fixture
def regression(project, case_for):
    return partial(Regression, project, case_for)
