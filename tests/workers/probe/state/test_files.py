"""Undoing every change of a test leaves alone the files that are not the run's own."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import workers

# In a process of its own, since an audit hook cannot be removed.
SCRIPT = """
import contextlib, os, sqlite3, subprocess, sys
from pathlib import Path
from workers.probe.state.changes import ObjectPath
from workers.probe.state.files import FilesWatch
from workers.probe.state.folders import RunFolders
from workers.probe.state.sharing import SharedObjects
from workers.probe.state.values import watch_on_value

tree, real = Path("tree").resolve(), Path("real").resolve()
folders = RunFolders(str(tree))
database = sqlite3.connect(real / "sales.db")
watches = [FilesWatch(folders, SharedObjects(str(tree)), lambda path: None)]
watches.append(watch_on_value(database, ObjectPath("database"), folders, ()))
exec(sys.argv[1])
for change in [change for watch in filter(None, watches) for change in watch.changes()]:
    with contextlib.suppress(OSError):
        change.undo()
"""
AS_IT_WAS = {"notes": "mine"}


def after_undoing(tmp_path, change):
    for path, text in (("tree/own", "own"), ("real/papers/notes", "mine")):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    with closing(sqlite3.connect(tmp_path / "real/sales.db")) as database:
        database.execute("create table sales (price)")
    variables = {"PYTHONPATH": str(Path(workers.__file__).parents[1])}
    command = [sys.executable, "-B", "-c", SCRIPT, change]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    files = (path for path in (tmp_path / "real").glob("*/*") if path.is_file())
    return {path.name: path.read_text() for path in files}


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ("os.rename('real/papers', 'real/moved')", AS_IT_WAS),
        ("Path('real/papers/notes').write_text('newer')", {"notes": "newer"}),
        ("os.remove('tree/own'); os.symlink(real / 'papers/notes', 'tree/own')", AS_IT_WAS),
        ("os.remove('tree/own'); os.link('real/papers/notes', 'tree/own')", AS_IT_WAS),
        (
            "os.symlink(real / 'papers', 'tree/in'); os.rename('tree/in/notes', 'tree/in/kept')",
            {"kept": "mine"},
        ),
        (
            "os.mkdir('real/new'); subprocess.run(['/bin/sh', '-c', ': > real/new/theirs'])",
            {**AS_IT_WAS, "theirs": ""},
        ),
        ("os.mkdir('real/new'); Path('real/new/made').write_text('by the test')", AS_IT_WAS),
    ],
)
def test_only_what_the_run_made_is_removed_or_written(tmp_path, change, left):
    assert after_undoing(tmp_path, change) == left
    assert (tmp_path / "tree/own").read_text() == "own"


def test_a_database_outside_the_run_is_not_put_back(tmp_path):
    after_undoing(tmp_path, "database.execute('insert into sales values (1)'); database.commit()")
    with closing(sqlite3.connect(tmp_path / "real/sales.db")) as database:
        assert database.execute("select * from sales").fetchall() == [(1,)]
