"""Time a whole investigation beside detect-test-pollution, which only names the polluter.

With no folder it makes two projects: one where a PyTorch test leaves the default dtype changed,
and one where one of 400 tests leaves a variable set. A folder holds repo/, issue.json and ci.log.
"""

import argparse
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THEIR_ENTRY = "from detect_test_pollution import main; raise SystemExit(main())"
DTYPE_TESTS = """import torch
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase

from product import scaled


class TestEarlier(TestCase):
{first}
    def test_m_in_double(self):
        torch.set_default_dtype(torch.float64)
        self.assertEqual(scaled(torch.ones(2)).sum().item(), 4)

{second}

class TestScale(TestCase):
    @dtypes(torch.float32)
    def test_dtype(self, device, dtype):
        self.assertEqual(scaled(torch.ones(2, device=device, dtype=dtype)).dtype, dtype)


instantiate_device_type_tests(TestScale, globals(), only_for="cpu")
"""
VARIABLE_TESTS = """import os
import unittest

from product import workers


class TestEarlier(unittest.TestCase):
{first}
    def test_m_one_worker(self):
        os.environ["WORKERS"] = "1"
        self.assertEqual(workers(), 1)

{second}

class TestWorkers(unittest.TestCase):
    def test_default(self):
        self.assertEqual(workers(), 4)
"""
PROJECTS = {
    "dtype": (
        "import torch\n\n\ndef scaled(x):\n    return x * torch.full((2,), 2.0)\n",
        DTYPE_TESTS,
        (14, 17),
        "test_dtype_cpu_float32 (__main__.TestScaleCPU)",
    ),
    "variable": (
        'import os\n\n\ndef workers():\n    return int(os.environ.get("WORKERS", "4"))\n',
        VARIABLE_TESTS,
        (263, 136),
        "test_default (__main__.TestWorkers)",
    ),
}


def harmless(prefix: str, count: int) -> str:
    method = "    def test_{}_{:03}(self):\n        self.assertEqual(abs(-1), 1)\n"
    return "\n".join(method.format(prefix, number) for number in range(count))


def make_project(folder: Path, python: str) -> Path:
    product, tests, (first, second), title = PROJECTS[folder.name]
    repo = folder / "repo"
    repo.mkdir(parents=True)
    (repo / "product.py").write_text(product)
    (repo / "test_all.py").write_text(
        tests.format(first=harmless("a", first), second=harmless("z", second))
    )
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Add tests"]):
        subprocess.run(["git", *command], cwd=repo, check=True)
    with (folder / "ci.log").open("w") as log:
        command = [python, "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider"]
        subprocess.run(command, cwd=repo, stdout=log)
    (folder / "issue.json").write_text(json.dumps({"number": 1, "title": f"DISABLED {title}"}))
    return folder


def timed(command: list[str], folder: Path, **variables: str) -> tuple[float, str]:
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    return time.monotonic() - started, done.stdout


def one_round(folder: Path, python: str) -> tuple[float, int, float, int]:
    """Seconds and runs, ours and theirs. Neither has anything stored from an earlier round."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        command = [str(Path(sys.executable).with_name("triage")), "investigate", "issue.json"]
        command += ["--repo", "repo", "--log", "ci.log", "--python", python, "--json"]
        ours, printed = timed(command, folder, TRIAGE_HOME=str(scratch / "home"))
        result = json.loads(printed)
        if result["outcome"] != "fix-proposed":
            sys.exit(f"{folder.name}: triage ended as {result['outcome']}")
        (polluter,) = result["cause"]["polluters"]

        tool = importlib.util.find_spec("detect_test_pollution")
        assert tool and tool.origin, "run `make install` first"
        shutil.copy(tool.origin, scratch)
        shutil.copytree(folder / "repo", scratch / "repo")
        files = dict.fromkeys(test.partition("::")[0] for test in (polluter, result["test"]))
        command = [python, "-c", THEIR_ENTRY, "--failing-test", result["test"]]
        command += ["--tests", os.path.commonpath(list(files))]
        theirs, printed = timed(command, scratch / "repo", PYTHONPATH=name)
        if polluter not in printed.splitlines()[-1]:
            sys.exit(f"{folder.name}: detect-test-pollution said:\n{printed}")
    # Besides its steps: one run to list the tests, two for its premises and one to confirm.
    return ours, result["runs"], theirs, printed.count("running step") + 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--python", default=sys.executable, help="has pytest, torch, expecttest")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        made = (make_project(Path(scratch, name), options.python) for name in PROJECTS)
        for folder in options.folders or made:
            rounds = [one_round(folder, options.python) for _ in range(options.rounds)]
            ours, our_runs, theirs, their_runs = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{folder.name}: triage {ours:.1f} s ({our_runs:.0f} runs), detect-test-pollution "
                f"{theirs:.1f} s ({their_runs:.0f} runs), ratio {ours / theirs:.2f}"
            )


if __name__ == "__main__":
    main()
