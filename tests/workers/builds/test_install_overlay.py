"""Runs import the checkout's code, however the project is laid out and installed."""

from dataclasses import replace

import pytest

from tests.installs import Environment
from tests.real_parts import require
from triage.analysis.gate.applied_patch import AppliedPatch
from triage.analysis.gate.module_origins import ModuleOrigins
from triage.base.git import git
from triage.base.settings import Configuration
from triage.ingest.source.layout import import_roots
from workers.isolation import sandbox

UNSANDBOXED = Configuration(sandbox={"enabled": False})
PYPROJECT = """
    [project]
    name = "pkg"
    version = "1.5"
    [tool.setuptools.packages.find]
    include = ["pkg*", "ns*"]
"""
TEST = """
    import subprocess, sys
    from {package} import core

    def child(*flags, **options):
        code = "from {package} import core; print(core.WORD, end='')"
        command = [sys.executable, *flags, "-c", code]
        return subprocess.check_output(command, text=True, cwd="/", **options)

    def test_words():
        assert [core.WORD, child(), child(env={{}})] == ["patched"] * 3

    def test_isolated():
        assert child("-I") == "patched"
"""


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "environment")


def change_to(case, files):
    patched = case.scratch.with_files(case.main, files)
    return AppliedPatch(case, case.scratch.diff(case.main, patched), patched)


def traced(change, **conditions):
    asked = replace(change.applied(change.case.plain), **conditions)
    return change.case.trial("it", asked.with_instrument("lines", target=True))


def outcome(trial):
    assert trial.record, trial.problem
    return [error.message for error in trial.record.errors] or trial.record.outcome


def installed(project, environment, how, root="backend", package="pkg"):
    """Returns the module that the test imports, which the working tree has changed."""
    folder = f"{root}/{package.replace('.', '/')}"
    files = {f"{folder}/__init__.py": "", f"{folder}/core.py": "WORD = 'committed'"}
    files |= {f"{root}/pyproject.toml": PYPROJECT, "test_a.py": TEST.format(package=package)}
    project.commit(files | {".gitignore": "*.egg-info\nsecrets.txt"})
    getattr(environment, how)(project.path / root)
    (project.path / folder / "core.py").write_text("WORD = 'uncommitted'")
    return f"{folder}/core.py"


@pytest.mark.parametrize(
    ("how", "root", "package", "sandboxed"),
    [
        ("path_file", "backend", "pkg", True),
        ("path_file", "libs/a/src", "ns.pkg", False),
        ("egg_link", "backend", "pkg", True),
        ("setuptools_hook", "backend", "pkg", False),
        ("setuptools_hook", "backend", "ns.pkg", True),
        ("leading_hook", "backend", "pkg", True),
        ("copy", "backend", "pkg", False),
        ("copy", "backend", "ns.pkg", True),
    ],
)
def test_the_test_and_its_subprocesses_get_the_patch(
    project, case_for, environment, how, root, package, sandboxed
):
    require(not sandboxed or sandbox.available(), sandbox.why_unavailable())
    core = installed(project, environment, how, root, package)
    configuration = None if sandboxed else UNSANDBOXED
    case = case_for(
        "test_a.py::test_words", pythons=[environment.python], configuration=configuration
    )
    change = change_to(case, {core: "WORD = 'patched'"})
    trial = traced(change)
    assert (outcome(trial), trial.sandboxed) == ("passed", sandboxed)
    assert ModuleOrigins.of(change, [trial]).verdict() == (
        True,
        f"Imported from the checkout: {core}.",
    )
    if sandboxed:
        assert outcome(traced(change, target="test_a.py::test_isolated")) == "passed"


@pytest.mark.parametrize("how", ["egg_link", "leading_hook"])
def test_without_a_sandbox_a_subprocess_on_the_working_tree_refuses_the_patch(
    project, case_for, environment, how
):
    core = installed(project, environment, how)
    case = case_for(
        "test_a.py::test_isolated", pythons=[environment.python], configuration=UNSANDBOXED
    )
    change = change_to(case, {core: "WORD = 'patched'"})
    loading = ModuleOrigins.of(change, [traced(change)])
    passed, words = loading.verdict()
    assert loading.imported == [core]
    assert passed is False and f"opened {project.path / core}" in words


@pytest.mark.parametrize("configuration", [None, UNSANDBOXED], ids=["sandbox", "none"])
def test_a_module_that_only_the_working_tree_has_is_not_found(
    project, case_for, environment, configuration
):
    source = """
        import pytest

        def test_a():
            import ns.kept
            for name in ("ns.deleted", "untracked"):
                with pytest.raises(ModuleNotFoundError):
                    __import__(name)
    """
    project.commit({"lib/ns/kept.py": "A = 1", "lib/ns/deleted.py": "B = 2", "test_a.py": source})
    (project.path / "lib/untracked.py").write_text("C = 3")
    environment.path_file(project.path / "lib")
    case = case_for("test_a.py::test_a", pythons=[environment.python], configuration=configuration)
    assert outcome(traced(change_to(case, {"lib/ns/deleted.py": None}))) == "passed"


def test_the_sandbox_shows_only_the_metadata_of_an_editable_install(project, case_for, environment):
    require(sandbox.available(), sandbox.why_unavailable())
    installed(project, environment, "egg_link")
    secrets = project.path / "backend/secrets.txt"
    secrets.write_text("hush")
    source = f"""
        import importlib.metadata, os

        def test_b():
            assert importlib.metadata.version("pkg") == "1.5"
            assert not os.path.exists("{secrets}")
    """
    project.commit({"test_b.py": source})
    case = case_for("test_b.py::test_b", pythons=[environment.python])
    assert outcome(case.trial("it", case.plain)) == "passed"


def test_a_library_that_shares_a_name_with_a_part_of_the_project_is_kept(
    project, case_for, environment
):
    source = "import redis\n\ndef test_a():\n    assert redis.WHOSE == 'library'\n"
    project.commit({"ns/redis/__init__.py": "WHOSE = 'ours'", "test_a.py": source})
    (environment.site / "redis").mkdir()
    (environment.site / "redis/__init__.py").write_text("WHOSE = 'library'")
    assert import_roots(project.snapshot(), "test_a.py", [str(environment.site)]) == [""]
    case = case_for("test_a.py::test_a", pythons=[environment.python])
    assert outcome(case.trial("it", case.plain)) == "passed"


@pytest.mark.parametrize(
    ("files", "test", "roots"),
    [
        ("backend/pkg/__init__.py", "backend/tests/test_a.py", ["backend", ""]),
        ("a/pyproject.toml a/src/ns/pkg/__init__.py", "test_a.py", ["a/src", ""]),
        ("a/setup.py a/pkg/__init__.py b/setup.py b/two/__init__.py", "t.py", ["a", "b", ""]),
        ("a/setup.py a/pkg/__init__.py b/setup.py b/pkg/__init__.py", "b/test_a.py", ["b", ""]),
        ("src/pkg/__init__.py examples/setup.py examples/x/__init__.py", "t.py", ["src", ""]),
    ],
)
def test_a_project_that_is_not_installed_is_found_by_its_layout(project, files, test, roots):
    project.commit(dict.fromkeys(files.split(), "") | {test: "import pkg"})
    assert import_roots(project.snapshot(), test, []) == roots


def test_generated_modules_are_supplied_and_private_ones_are_not(project, case_for):
    source = """
        import os, pkg._version, pkg.api_pb2, pkg.tables

        def test_a():
            assert pkg._version.version == "1.5"
            assert not {"mine.py", "generated_keys.py"} & set(os.listdir("pkg"))
    """
    project.commit({"pkg/__init__.py": "", "test_a.py": source, ".gitignore": "pkg/[!_]*\n_v*"})
    for name, text in {
        "_version.py": "version = '1.5'",
        "api_pb2.py": "",
        "tables.py": "# Generated by make.",
        "mine.py": "DEBUG = True",
        "generated_keys.py": "API_KEY = 'abcdefgh'",
    }.items():
        (project.path / "pkg" / name).write_text(text)
    case = case_for("test_a.py::test_a")
    assert outcome(case.trial("it", case.plain)) == "passed"


def test_a_declared_version_file_is_written_and_another_gets_a_remedy(project, case_for):
    settings = '[tool.setuptools_scm]\nversion_file = "pkg/_version.py"'
    source = "from pkg._version import version\n\ndef test_a():\n    assert version == '2.1'\n"
    files = {"pkg/__init__.py": "", "test_a.py": source, "test_b.py": "import pkg._made"}
    project.commit(files | {"pyproject.toml": settings, ".gitignore": "_version.py\n_made.py"})
    git(project.path, "tag", "v2.1")
    case = case_for("test_a.py::test_a")
    assert outcome(case.trial("it", case.plain)) == "passed"
    problem = case.trial("it", replace(case.plain, target="test_b.py::test_b")).problem
    assert "git ignores pkg/_made.py" in problem and "set `prepare`" in problem
