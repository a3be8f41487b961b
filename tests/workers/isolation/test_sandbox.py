"""The sandbox's isolation, shown on files and listeners that these tests set up themselves."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.real_parts import require, require_program
from triage.base.settings import Configuration
from workers.isolation import sandbox
from workers.isolation.mounts import SandboxPolicy
from workers.system.folders import remove_tree

UNSANDBOXED = {"enabled": False}
NOBODY = 65534


@pytest.fixture(autouse=True)
def bubblewrap():
    require(sandbox.available(), sandbox.why_unavailable())


def configured(**settings):
    return Configuration.model_validate({"sandbox": settings})


def write(path, text="private"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def shell(script, policy, variables=None, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = ["/bin/sh", "-c", script]
    process = sandbox.start(command, policy, Path("/"), variables or {}, **streams, **options)
    return process.communicate()[0].decode().split()


PRYING = """
import json, socket, sqlite3

def read(path):
    with open(path, "rb") as file:
        return b"private" in file.read()

def query(path):
    return sqlite3.connect(f"file:{path}?mode=ro", uri=True).execute("select * from t").fetchall()

def hear(address):
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as client:
        client.connect(address if isinstance(address, str) else tuple(address))
        return True

def append(path):
    with open(path, "a") as file:
        return file.write("!")

def test_a():
    reached = []
    for name, (action, target) in json.loads(TARGETS).items():
        try:
            if globals()[action](target):
                reached.append(name)
        except (OSError, sqlite3.Error):
            pass
    raise LookupError(json.dumps(reached))
"""


def test_patched_code_reaches_no_token_no_database_and_no_network(
    project, case_for, home, tmp_path, monkeypatch
):
    project.commit({"test_a.py": "def test_a(): pass\n"})
    project.repository.git("config", "http.extraHeader", "Authorization: private")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("TRIAGE_CONFIG", str(write(tmp_path / "triage.toml")))
    home.mkdir()
    with closing(sqlite3.connect(home / "triage.db")) as database:
        database.executescript("create table t (x); insert into t values (1);")
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_server(f"\0triage-test-{os.getpid()}", family=socket.AF_UNIX) as local,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"TOKEN": "private"}) as service,
    ):
        targets = {
            "shared file": ("read", str(write(tmp_path / "data/shared"))),
            "token file": ("read", str(write(tmp_path / "user/.config/token"))),
            "token variable": ("read", f"/proc/{service.pid}/environ"),
            "configuration": ("read", str(tmp_path / "triage.toml")),
            "git configuration": ("read", str(project.path / ".git/config")),
            "source folder": ("read", str(write(project.path / "untracked"))),
            "database": ("query", str(home / "triage.db")),
            "listener": ("hear", listener.getsockname()),
            "local listener": ("hear", local.getsockname().decode()),
            "writing": ("append", str(tmp_path / "data/shared")),
        }

        def reached(**settings):
            case = case_for("test_a.py::test_a", configuration=configured(**settings))
            source = f"TARGETS = {json.dumps(targets)!r}\n{PRYING}"
            patched = case.scratch.with_files(case.main, {"test_a.py": source})
            patch = case.scratch.diff(case.main, patched)
            trial = case.trial("patched", replace(case.plain, patches=(patch,)))
            return trial.sandboxed, json.loads(trial.record.errors[0].message)

        assert reached(**UNSANDBOXED) == (False, list(targets))
        assert reached() == (True, [])
        # As when all of it lies under /opt, or under the interpreter's prefix.
        assert reached(readable=[str(tmp_path)]) == (True, ["shared file"])


def test_ordinary_test_code_works_and_leaves_nothing_for_the_next_run(project, case_for):
    require_program("g++")
    source = """
        import multiprocessing, os, socket, subprocess

        def test_a():
            for folder in ("/tmp", "/var/tmp", "/dev/shm"):
                open(f"{folder}/left", "x").close()
            assert not os.access("/", os.W_OK)
            with multiprocessing.Lock(), socket.create_server(("localhost", 0)) as server:
                socket.create_connection(server.getsockname()).close()
            subprocess.run("echo 'int main() {}' | g++ -xc++ - && ./a.out", shell=True, check=True)
            assert b"Change the project" in subprocess.check_output(["git", "log"])
    """
    project.commit({"test_a.py": source})
    one_slot = Configuration.model_validate({"limits": {"parallel_runs": 1}})
    case = case_for("test_a.py::test_a", configuration=one_slot)
    observed = case.observe("it", case.plain, replace(case.plain, repeat=1))
    assert observed.verdicts == ("passed", "passed"), observed.trials[-1].record
    assert all(trial.sandboxed and trial.forked for trial in observed.trials)


def test_an_interpreter_and_a_compiler_in_the_home_folder_work(
    project, case_for, tmp_path, monkeypatch
):
    """Reached through links, as uv and pyenv lay them out, with an editable install by hook."""
    user = tmp_path / "user"
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("PATH", f"{user}/.local/bin:{os.environ['PATH']}")
    write(user / ".local/bin/clang", '#!/bin/sh\ncat "${0%/*}/../lib/words"').chmod(0o755)
    write(user / ".local/lib/words", "compiled")
    write(user / ".local/share/keyring")
    write(user / "helper/helper.py", "WORD = 'edited'")
    write(user / "helper/.git/config")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", user / "env-1.2"], check=True)
    (user / "env").symlink_to(user / "env-1.2")
    site = next(user.glob("env/lib/*/site-packages"))
    write(site / "pytest.pth", str(Path(pytest.__file__).parents[1]))
    origin = {"url": (user / "helper").as_uri(), "dir_info": {"editable": True}}
    write(site / "helper-1.dist-info/direct_url.json", json.dumps(origin))
    source = f"""
        import os, runpy, subprocess

        def test_a():
            assert subprocess.check_output("clang") == b"compiled"
            assert runpy.run_path("{user}/helper/helper.py")["WORD"] == "edited"
            assert not os.path.exists("{user}/helper/.git/config")
            assert not os.path.exists("{user}/.local/share/keyring")
    """
    project.commit({"test_a.py": source})
    case = case_for("test_a.py::test_a", pythons=[str(user / "env/bin/python")])
    trial = case.trial("it", case.plain)
    assert trial.sandboxed and trial.record and trial.record.outcome == "passed", trial


@pytest.fixture
def open_folder():
    """One that another user can reach, as pytest's own is not."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    yield folder
    remove_tree(folder)


@pytest.mark.parametrize("user", [None, NOBODY] if os.geteuid() == 0 else [None])
def test_the_deepest_rule_wins_under_every_name_of_a_folder(open_folder, user):
    real, alias = open_folder / "real", open_folder / "alias"
    for name in ("shown", "state/hidden", "state/work/shown", "key"):
        write(real / name, name)
    (real / "state/work").chmod(0o777)
    alias.symlink_to(real)
    policy = SandboxPolicy((alias,), (real / "state/work",), (real / "state", alias / "key"))
    script = "; ".join(
        f"cd {folder}; cat shown state/hidden key; echo; cat state/work/shown; echo;"
        "for place in . state state/work; do touch $place/new && echo $place; done"
        for folder in (real, alias)
    )
    assert shell(script, policy, user=user) == ["shown", "state/work/shown", "state/work"] * 2


def test_a_home_that_is_also_a_prefix_shows_only_what_is_installed(tmp_path):
    write(tmp_path / "lib/library", "library")
    write(tmp_path / ".netrc")
    policy = SandboxPolicy((tmp_path,), (), (tmp_path,))
    assert shell(f"cd {tmp_path}; cat .netrc lib/library", policy) == ["library"]


def test_only_listed_system_settings_show_and_variables_stay_off_the_command_line():
    assert os.path.exists("/etc/shells")
    assert shell("ls /etc/passwd /etc/shells", SandboxPolicy()) == ["/etc/passwd"]
    words = shell(
        "echo $KEY; tr '\\0' ' ' </proc/1/cmdline", SandboxPolicy(), {"KEY": "value-of-key"}
    )
    assert words.count("value-of-key") == 1


def test_gpu_nodes_are_passed_in_and_disks_are_not(tmp_path):
    for name in ("nvidia0", "nvidiactl", "nvidia-uvm", "kfd", "dri/renderD128", "sda"):
        write(tmp_path / name)
    inside = sandbox.device_files(folder=str(tmp_path))
    assert inside == ["/dev/dri", "/dev/kfd", "/dev/nvidia-uvm", "/dev/nvidia0", "/dev/nvidiactl"]


@pytest.mark.parametrize(
    "litter",
    [
        "rm -r pkg; ln -s $OUTSIDE pkg",
        "rm pkg/value.py; ln -s $OUTSIDE/value.py pkg/value.py",
        "ln -s $OUTSIDE pkg/__pycache__",
        "mkdir -p pkg/__pycache__/value.folder",
        "rm .git; ln -s $OUTSIDE/value.py .git",
        "rm .git; mkdir .git; ln -s $OUTSIDE .git/link",
        "rmdir vendor; ln -s $OUTSIDE vendor",
        "git init -q vendor; git -C vendor config core.fsmonitor 'touch $OUTSIDE/ran'",
        "echo '* eol=crlf' >.gitattributes",
        "chmod 0 pkg .",
    ],
)
def test_what_a_run_leaves_in_the_tree_harms_nothing(project, case_for, tmp_path, litter):
    outside = tmp_path / "outside"
    kept = [write(outside / name) for name in ("value.py", "__pycache__/value.pyc", "value.pyc")]
    (project.path / "vendor").mkdir()
    project.repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    first = project.commit({"pkg/value.py": "X = 1\n", ".gitmodules": ""})
    project.commit({"pkg/value.py": "X = 2\n"})
    case = case_for("")
    script = litter.replace("$OUTSIDE", str(outside))
    littering = replace(case.plain, commit=first, command=("sh", "-ec", script))
    assert case.trial("littering", littering).status == 0
    after = replace(case.plain, command=("sh", "-c", "cat pkg/value.py; ls -A vendor"))
    assert case.trial("after", after).output_tail == "X = 2\n"
    found = {path: path.read_text() for path in outside.rglob("*") if path.is_file()}
    assert found == dict.fromkeys(kept, "private")


def test_a_missing_or_forbidden_sandbox_names_its_remedy(tmp_path, monkeypatch):
    ask = sandbox.why_unavailable.__wrapped__
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install the package bubblewrap" in ask()
    write(tmp_path / "bwrap", "#!/bin/sh\necho 'bwrap: not permitted' >&2; exit 1").chmod(0o755)
    assert "not permitted" in ask() and "user namespaces" in ask()


def test_private_files_beside_a_toolkit_are_hidden(open_folder, monkeypatch):
    monkeypatch.setattr("workers.isolation.mounts._ADD_ONS", str(open_folder))
    names = ("rocm/lib", "app/.env", "app/key", "app/.aws/key", "python/pyvenv.cfg")
    for name in names:
        write(open_folder / name, f"{name}\n")
    for name in ("app/key", "app/.aws", "python/pyvenv.cfg"):
        (open_folder / name).chmod(0o700)
    seen = shell(
        f"cd {open_folder}; cat {' '.join(names)}", SandboxPolicy((open_folder / "python",))
    )
    assert seen == ["rocm/lib", "python/pyvenv.cfg"]
