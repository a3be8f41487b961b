import ast
import textwrap

import pytest

from tests.projects import Project
from triage.analysis.repair import compile_caches
from triage.analysis.repair.editing.draft import candidates
from triage.analysis.repair.editing.edit import FileEdit
from triage.analysis.repair.editing.idioms import BlockIdiom, nth_idiom
from triage.analysis.repair.editing.references import reference_to
from triage.ingest.source.source_file import CannotEdit, SourceFile

TEST = "def test_it():\n    run()\n"


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    project.commit({"shop/__init__.py": ""})
    return project.snapshot()


def opened(snapshot, text):
    source = SourceFile("test_it.py", text)
    functions = (node for node in ast.walk(source.tree) if isinstance(node, ast.FunctionDef))
    return FileEdit(snapshot, source), next(functions)


@pytest.mark.parametrize(
    ("module", "before", "after"),
    [
        ("os", "", "import os\n\n\n"),
        ("os", '"""Tests."""\n\n\n', '"""Tests."""\n\nimport os\n\n\n'),
        ("os", "import json\nimport sys\n", "import json\nimport os\nimport sys\n"),
        ("os", "import pytest\n", "import os\n\nimport pytest\n"),
        ("os", "import os.path\n", "import os.path\n"),
        ("shop", "import os\n\nimport zarr\n", "import os\n\nimport zarr\n\nimport shop\n"),
        ("pytest", "import os\n\nimport shop\n", "import os\n\nimport pytest\n\nimport shop\n"),
        ("unittest.mock", "import unittest\n", "import unittest\nfrom unittest import mock\n"),
        ("unittest.mock", "import unittest.mock\n", "import unittest.mock\n"),
        ("unittest.mock", "from unittest import skip\n", "from unittest import mock, skip\n"),
        ("unittest.mock", "import os\nmock = 1\n", "import os\nimport unittest.mock\nmock = 1\n"),
        ("unittest.mock", "import mock\n", "import mock\n"),
        (
            "os",
            "from __future__ import annotations\n",
            "from __future__ import annotations\n\nimport os\n",
        ),
    ],
)
def test_an_import_goes_where_isort_would_put_it(snapshot, module, before, after):
    edit, _ = opened(snapshot, before + TEST)
    edit.name(module)
    assert edit.text() == after + TEST


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("é", "\udce9"),
        lambda text: text.replace('"', "'"),
    ],
    ids=["plain", "crlf", "tabs", "byte-order-mark", "latin-1", "single-quotes"],
)
def test_a_file_keeps_the_way_it_was_saved(snapshot, saved):
    before = 'import sys\n\n\ndef test_é(cup: "é"):\n    """Café."""\n    # Hot.\n    pour("é")\n'
    after = before.replace("import", "import os\nimport").replace('"é"):', '"é", monkeypatch):')
    after = after.replace("    # Hot", '    monkeypatch.setenv("MILK", os.sep)\n    # Hot')
    edit, function = opened(snapshot, saved(before))
    idiom = nth_idiom(0, edit, function)
    idiom.set_variable("MILK", idiom.name("os", "sep"))
    idiom.finish()
    assert edit.text() == saved(after)


def test_a_block_leaves_the_inside_of_a_long_string_alone(snapshot):
    edit, function = opened(snapshot, 'def test_it():\n    run("""a\n  b""")\n\n    stop()')
    idiom = BlockIdiom(edit, function)
    idiom.defer("reset", "get_rate()")
    idiom.finish()
    assert edit.text() == (
        'def test_it():\n    original_rate = get_rate()\n    try:\n        run("""a\n  b""")\n\n'
        "        stop()\n    finally:\n        reset(original_rate)\n"
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "request"),
        ("a, b=1", "a, request, b=1"),
        ("*, a", "request, *, a"),
        ("request", "request"),
        ("\n    a,  # first\n", "\n    a,  # first\n    request,\n"),
    ],
)
def test_a_fixture_joins_the_parameters(snapshot, before, after):
    edit, function = opened(snapshot, TEST.replace("it()", f"it({before})"))
    edit.add_parameters(function, ["request"])
    assert edit.text() == TEST.replace("it()", f"it({after})")


@pytest.mark.parametrize("text", ["def test_it(): run()\n", "def test_it():\n    request = 1\n"])
def test_a_function_with_no_room_for_a_clean_up_is_refused(snapshot, text):
    idiom = nth_idiom(0, *opened(snapshot, text))
    idiom.defer("reset")
    with pytest.raises(CannotEdit):
        idiom.finish()


@pytest.mark.parametrize("path", ["ALL[<key 0>]", "x\nimport os", "x # y", "x or (lambda: 1)"])
def test_what_a_run_reports_is_written_only_if_it_is_a_name(snapshot, path):
    with pytest.raises(CannotEdit):
        reference_to(nth_idiom(0, *opened(snapshot, TEST)), "shop", path)


OFF = '"force_disable_caches": True'


@pytest.mark.parametrize(
    ("imports", "before", "after"),
    [
        ("from torch._inductor import config", 'config.patch({"a": 1})', f'{{"a": 1, {OFF}}}'),
        ("import torch._inductor.config as c", "c.patch(a=1)", "a=1, force_disable_caches=True"),
        ("import torch", 'torch._inductor.config.patch("a", 1)', f'{{"a": 1, {OFF}}}'),
        ("from torch._inductor.config import patch", "patch(BASE)", f"{{**BASE, {OFF}}}"),
    ],
)
@pytest.mark.parametrize("form", ["@{}\n" + TEST, "def test_it():\n    with {}:\n        run()\n"])
def test_compile_caches_are_turned_off_in_the_patch_that_is_there(
    project, form, imports, before, after
):
    project.commit({"test_it.py": f"{imports}\n{form.format(before)}"})
    first = next(candidates(project.snapshot(), compile_caches.changes("test_it.py::test_it")))
    extended = f"{before.partition('(')[0]}({after})"
    assert first.files == {"test_it.py": f"{imports}\n{form.format(extended)}"}


def test_dynamo_s_patch_is_not_taken_for_inductor_s(project):
    before = """\
        import torch
        from torch._dynamo import config

        class Suite(TestCase):
            @parametrize("n", [1])
            @config.patch(a=1)
            def test_it(self, n):
                run()
    """
    project.commit({"test_it.py": before})
    changes = compile_caches.changes("test_it.py::Suite::test_it_n_1")
    (only,) = candidates(project.snapshot(), changes)
    after = textwrap.dedent(before).replace(
        "import config\n", "import config\nfrom torch._inductor import config as inductor_config\n"
    )
    decorator = "    @inductor_config.patch(force_disable_caches=True)\n"
    assert only.files["test_it.py"] == after.replace("    def ", decorator + "    def ")
