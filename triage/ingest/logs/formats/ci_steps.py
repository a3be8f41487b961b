"""The lines that a CI service and its shell print."""

import re
from dataclasses import replace
from itertools import islice

from triage.ingest.logs.environment.options import echoed_command
from triage.ingest.logs.environment.variables import (
    Variables,
    assignments,
    is_test_command,
    listed_in,
    words_of,
)
from triage.ingest.logs.runs.job_failures import ending_at, ends_step
from triage.ingest.logs.runs.state import ParserState
from triage.ingest.logs.text.lines import Line, clean

_MOST_HEADER_BYTES = 1 << 20
_INPUTS = re.compile(rb"(?:env|with):[ \t\r]*+\n")
_IMAGE = re.compile(rb"  docker-image: (\S+)")


def on_step(log: ParserState) -> None:
    group = log.scanner.ahead_to(b"##[endgroup]", _MOST_HEADER_BYTES)
    header = b"".join(block[start:end] for block, start, end in group[0].parts) if group else b""
    # A job can open a group of its own, with real output inside.
    is_header = b"shell: " in header or _INPUTS.search(header)
    if not (group and is_header) or b"test session starts" in header:
        log.scanner.skip()
        return
    begin_step(log, header)
    log.scanner.pass_over(group[0])
    log.scanner.take()
    log.output_from = log.scanner.number


def begin_step(log: ParserState, header: bytes) -> None:
    log.end_session()
    log.job.step_began()
    log.file = log.cut_short = None
    log.session.file, log.session.scripts = None, ()
    log.set_variables(Variables(header))
    log.echoed = log.session.process.echoed = ""
    log.runs_in_step = log.session.process.earlier_runs = 0
    if "image" not in log.machine.facts and (image := _IMAGE.search(header)):
        log.machine.facts["image"] = clean(image[1])


def on_step_error(log: ParserState) -> None:
    is_explained = log.job.step_has_error or log.ledger.has_standing_failure()
    before = [] if is_explained else log.last_output()
    ending = ending_at(log.scanner.peek() or Line(0, ""))
    # An annotation can come in the middle of a run. Nobody is to blame for a cancellation.
    if ends_step(ending):
        log.end_session(None if "cancel" in ending.raised.message else ending)
    log.scanner.skip()
    log.job.step_failed(ending, log.session.process, before)


def on_build_error(log: ParserState) -> None:
    line = log.scanner.read()
    lines = [line, *log.scanner.read_until(lambda _: log.scanner.rule_ahead(), 40)]
    log.job.build_failed(lines, log.session.process)


def on_job_end(log: ParserState) -> None:
    log.scanner.skip()
    log.job.job_ended()


def on_commit(log: ParserState) -> None:
    log.scanner.skip()
    if line := log.scanner.peek():
        log.machine.note_commit(line.text)


def on_machine(log: ParserState) -> None:
    log.machine.note(log.scanner.read().text)


def on_shell(log: ParserState) -> None:
    text = log.scanner.read().text
    program, _, arguments = text.partition(" ")[2].partition(" ")
    if program == "export":
        log.set_variables(log.variables.changed(assignments(words_of(arguments))))
    elif program == "unset":
        log.set_variables(log.variables.changed(dict.fromkeys(arguments.split())))
    elif program in ("env", "printenv") and not arguments:
        log.set_variables(log.variables.changed(listed_in(log.scanner.upcoming(48 << 10))))
    elif log.session.process.framework != "pytest" and is_test_command(text):
        _on_command(log, text)
    note_echo(log, text)


def on_echo(log: ParserState) -> None:
    note_echo(log, log.scanner.read().text)


def note_echo(log: ParserState, line: str) -> None:
    """Keep a command that runs tests, unless it is a running test that printed it."""
    if log.session.process.framework != "pytest" and (command := echoed_command(line)):
        log.echoed = log.session.process.echoed = command


def _on_command(log: ParserState, command: str) -> None:
    variables = assignments(words_of(command[2:].removeprefix("env ")))
    # `set -x` prints the assignments of `A=1 python` on lines of their own.
    for line in islice(log.scanner.backwards(), 1, 20):
        if not (traced := line.text[:2] == "+ " and assignments(words_of(line.text[2:]))):
            break
        variables = traced | variables
    log.end_session()
    log.set_variables(replace(log.variables, of_command=variables, command=command))
