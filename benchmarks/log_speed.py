"""Time `triage explain --json` against grep on generated logs.

python benchmarks/log_speed.py [--megabytes 200 2000] [--rounds 5]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

STAMP = "2026-03-04T05:06:07.1234567Z "
EXPLAIN = [sys.executable, "-c", "from triage.cli.app import main; main()", "explain", "--json"]
GREP = ["grep", "-acE", "Traceback|FAILED|Error"]
LAST_TEST = "test_the_last_one"


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: bytes


def setup_steps() -> Iterator[str]:
    for step in range(50):
        yield f"##[group]Run ./setup-{step}.sh"
        yield from (f"\x1b[36;1mprepare part {part}\x1b[0m" for part in range(12))
        yield from ("shell: /usr/bin/bash -e {0}", "env:", "  TEST_CONFIG: default", "##[endgroup]")
        yield from (f"  inflating: build/lib/part_{step}_{part}.so" for part in range(70))


def run_of_file(name: str, tests: int, failing: str | None = None) -> Iterator[str]:
    ids = [f"{name}.py::TestOpsCPU::test_operator_{n}_cpu_float32" for n in range(tests)]
    yield f"PRINTING LOG FILE of {name} 1/1 (test/test-reports/{name}.log)"
    yield "=" * 29 + " test session starts " + "=" * 30
    yield "rootdir: /var/lib/jenkins/workspace"
    yield f"Running {tests} items in this shard: " + ", ".join(f"test/{test}" for test in ids)
    yield from (f"{test} PASSED [0.0123s] [ 50%]" for test in ids)
    if failing is None:
        yield f"==== {tests} passed in 60.00s ===="
        return
    yield from (f"{name}.py::TestOpsCPU::{failing} FAILED [0.0123s] [100%]", "==== FAILURES ====")
    yield from (f"____ TestOpsCPU.{failing} ____", "Traceback (most recent call last):")
    for line in range(20):
        yield f'  File "/var/lib/jenkins/workspace/test/{name}.py", line {line + 1}, in {failing}'
        yield "    self.assertEqual(actual, expected)"
    yield from ("AssertionError: 1 != 2", f"==== 1 failed, {tests} passed in 60.00s ====")


def write_log(path: Path, megabytes: int) -> None:
    """Jobs of 50 steps, 20,000 passing tests and one new failure, then a last failure."""

    def encoded(*parts: Iterator[str]) -> bytes:
        return "".join(f"{STAMP}{line}\n" for part in parts for line in part).encode()

    green = encoded(setup_steps(), *(run_of_file(f"test_{name}", 5000) for name in "abcd"))
    with path.open("wb") as log:
        while log.tell() < megabytes * 1_000_000:
            log.write(green + encoded(run_of_file(f"test_{log.tell()}", 500, f"test_{log.tell()}")))
        log.write(encoded(run_of_file("test_z", 10, LAST_TEST)))


def measure(command: list[str]) -> Usage:
    started = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    cpu = usage.ru_utime + usage.ru_stime
    return Usage(time.monotonic() - started, cpu, usage.ru_maxrss / 1024, output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Log | `explain` | CPU time | Times grep's time | Times grep's CPU | Peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    for megabytes in arguments.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "job.log"
            write_log(path, megabytes)
            rounds = [
                (measure([*EXPLAIN, str(path)]), measure([*GREP, str(path)]))
                for _ in range(arguments.rounds)
            ]
        if any(LAST_TEST.encode() not in ours.output for ours, _ in rounds):
            sys.exit("the failure at the end of the log was not found")
        median = statistics.median
        print(
            f"| {megabytes} MB | {median(ours.seconds for ours, _ in rounds):.2f} s"
            f" | {median(ours.cpu_seconds for ours, _ in rounds):.2f} s"
            f" | {median(ours.seconds / grep.seconds for ours, grep in rounds):.1f}"
            f" | {median(ours.cpu_seconds / grep.cpu_seconds for ours, grep in rounds):.1f}"
            f" | {max(ours.megabytes for ours, _ in rounds):.0f} MB |"
        )


if __name__ == "__main__":
    main()
