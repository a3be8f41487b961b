"""A build is made again for whatever `prepare` read, and for nothing else."""

import json
from dataclasses import replace

import pytest

from tests.installs import Environment
from triage.base.settings import Configuration
from workers.builds import cache

FILES = {
    "table.json": "1\n",
    "tools/gen.py": "import consts\nprint(consts.SIZE)\n",
    "tools/consts.py": "SIZE = 1\n",
    "parts/a.txt": "1\n",
    "parts/b.txt": "5\n",
    "pkg/__init__.py": "",
    "pkg/version.py": "unset\n",
}
STAMP = "date +%s%N >stamp"


@pytest.fixture
def prepared(project, case_for):
    project.commit(FILES)

    def open_case(prepare):
        settings = {"repositories": {"*": {"prepare": f"{prepare}\n{STAMP}"}}}
        return case_for("", configuration=Configuration.model_validate(settings))

    return open_case


def run(case, file, changes=None, commit=None):
    patches = [case.scratch.diff(case.main, case.scratch.with_files(case.main, changes or {}))]
    conditions = replace(case.plain, command=("cat", file), commit=commit or case.plain.commit)
    return case.trial("it", replace(conditions, patches=tuple(filter(None, patches))))


def read(case, file, changes=None, commit=None):
    trial = run(case, file, changes, commit)
    assert (trial.problem, trial.build.caveat) == (None, None)
    return " ".join(trial.output_tail.split())


def commit(project, changes):
    for path in (path for path, text in changes.items() if text is None):
        project.repository.git("rm", "-q", path)
    return project.commit({path: text for path, text in changes.items() if text is not None})


@pytest.mark.parametrize(
    ("prepare", "changes", "before", "after"),
    [
        ("cat table.json >made", {"table.json": "2\n"}, "1", "2"),
        ("python tools/gen.py >made", {"tools/consts.py": "SIZE = 2\n"}, "1", "2"),
        ("cat parts/* >made", {"parts/c.txt": "2\n"}, "1 5", "1 5 2"),
        ("mkdir -p out; cp parts/* out; cat out/* >made", {"parts/b.txt": None}, "1 5", "1"),
        ("cat $(git ls-files '*.json') >made", {"pkg/new.json": "2\n"}, "1", "2 1"),
        ("[ -e local.json ] && echo 2 >made || echo 1 >made", {"local.json": "x"}, "1", "2"),
        ("ln -sf table.json made", {"table.json": "2\n"}, "1", "2"),
        ("[ -e made ] || cat table.json >made", {"table.json": "2\n"}, "1", "2"),
    ],
    ids=["data", "import", "added", "removed", "git", "exists", "link", "lazy"],
)
def test_an_input_is_built_again_in_a_patch_and_in_a_commit(
    prepared, project, prepare, changes, before, after
):
    case = prepared(prepare)
    assert read(case, "made") == before
    assert read(case, "made", changes) == after
    assert read(case, "made", commit=commit(project, changes)) == after
    assert read(prepared(prepare), "made", commit=case.plain.commit) == before


@pytest.mark.parametrize(
    "prepare", ["git show HEAD:table.json >made", "git clone -q . copy; cp copy/table.json made"]
)
def test_a_build_from_gits_objects_follows_the_commits(prepared, project, prepare):
    case = prepared(prepare)
    assert read(case, "made") == "1"
    assert read(case, "made", commit=project.commit({"table.json": "2\n"})) == "2"


def test_python_that_the_build_never_reads_costs_no_build(prepared, project, home):
    case = prepared("python tools/gen.py >made; git describe --always --dirty >described")
    stamp, changes = read(case, "stamp"), {"pkg/__init__.py": "x = 1\n"}
    assert read(case, "stamp", changes) == stamp
    assert read(case, "stamp", commit=commit(project, changes)) == stamp
    assert len(list((home / "builds").iterdir())) == 1


def test_without_a_record_of_the_reads_every_change_is_built(prepared, monkeypatch):
    # A watch for no event is refused, as is one beyond the user's limit.
    monkeypatch.setattr("workers.system.inotify._IN_OPEN", 0)
    case = prepared("cat table.json >made")
    assert read(case, "made", {"table.json": "2\n"}) == "2"
    assert read(case, "stamp", {"pkg/__init__.py": "x = 1\n"}) != read(case, "stamp")


def test_a_stored_build_without_a_record_serves_no_other_version(prepared, project, home):
    assert read(prepared("cat table.json >made"), "made") == "1"
    (manifest,) = (home / "builds").glob(f"*/{cache.MANIFEST}")
    stored = json.loads(manifest.read_text())
    del stored["reads"]
    manifest.unlink()
    manifest.write_text(json.dumps(stored))
    project.commit({"table.json": "2\n"})
    assert read(prepared("cat table.json >made"), "made") == "2"


def test_a_tracked_file_that_the_build_rewrites_reaches_the_run(prepared):
    case = prepared("cat table.json >pkg/version.py")
    assert read(case, "pkg/version.py") == "1"
    assert read(case, "pkg/version.py", {"table.json": "2\n"}) == "2"
    assert read(case, "pkg/version.py", {"pkg/__init__.py": "x = 1\n"}) == "1"


def test_a_patch_that_the_offline_build_skips_is_named(prepared):
    case = prepared('[ -n "$TRIAGE_OFFLINE" ] || cat table.json >made')
    assert run(case, "made", {"table.json": "2\n"}).build.unbuilt == ("table.json",)


INSTALL = 'cp -r pkg "$TRIAGE_BUILD"'


def test_a_module_that_is_only_installed_costs_no_build(prepared):
    case = prepared(INSTALL)
    assert read(case, "stamp", {"pkg/__init__.py": "x = 1\n"}) == read(case, "stamp")


def test_an_installed_module_that_the_build_then_uses_is_an_input(prepared):
    case = prepared(f'{INSTALL}; cd tools; python -c "import pkg; print(dir(pkg)[-1])" >../made')
    assert read(case, "made", {"pkg/__init__.py": "x = 1\n"}) == "x"


@pytest.mark.parametrize("install", ["path_file", "copy"])
def test_the_build_imports_its_own_copy_of_the_project(project, case_for, tmp_path, install):
    project.commit({"src/pkg/__init__.py": "SIZE = 1\n"})
    environment = Environment(tmp_path / "environment")
    getattr(environment, install)(project.path / "src")
    settings = {"*": {"prepare": 'python -c "import pkg; print(pkg.SIZE)" >made'}}
    configuration = Configuration(repositories=settings)
    case = case_for("", configuration=configuration, pythons=(environment.python,))
    assert read(case, "made", {"src/pkg/__init__.py": "SIZE = 2\n"}) == "2"
