"""Commands that a shell traces (`set -x`) or that make, tox, nox or Hatch echoes."""

from dataclasses import replace
from itertools import islice

from triage.ingest.logs.environment.options import echoed_command
from triage.ingest.logs.environment.variables import assignments, listed_in, words_of
from triage.ingest.logs.runs.state import ParserState, Rule
from triage.ingest.logs.text.lines import COLOURS, LINE_END


def on_shell(log: ParserState) -> None:
    """Follow a traced command that sets or lists variables, or that starts tests."""
    text = log.scanner.read().text
    program, _, arguments = text.partition(" ")[2].partition(" ")
    if program == "export":
        log.set_variables(log.variables.changed(assignments(words_of(arguments))))
    elif program == "unset":
        log.set_variables(log.variables.changed(dict.fromkeys(arguments.split())))
    elif program in ("env", "printenv") and not arguments:
        log.set_variables(log.variables.changed(listed_in(log.scanner.upcoming(48 << 10))))
    elif log.session.process.framework != "pytest" and _is_test_command(text):
        _on_command(log, text)
    note_echo(log, text)


def on_echo(log: ParserState) -> None:
    note_echo(log, log.scanner.read().text)


def note_echo(log: ParserState, line: str) -> None:
    """Keep a command that runs tests, unless a running test printed it."""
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


def _is_test_command(traced: str) -> bool:
    """Return whether a traced line may start tests, unlike a substitution, -c or pip."""
    return traced.startswith(("+ ", "$ ")) and " -c " not in traced and " pip " not in traced


RULES = (
    Rule(
        on_shell,
        rf"\+\+*+ (?:export |unset |env(?: |{LINE_END})|printenv|(?:\S*/)?(?:python|pytest))",
        r"\$ (?:export |[A-Z_]++=|(?:\S*/)?(?:python|pytest))",
    ),
    Rule(
        on_echo,
        *(rf"{lead}[\w/.$-]++[ =][^\n]{{0,300}}?pytest " for lead in (r"\+\+*+ ", r"\$ ")),
        *(r"nox > ", r"cmd \[\d++\] \| ", r"\[command\][^\n]{0,300}?pytest "),
        *(r"pytest (?:[^\s\d][^\n]{0,300}? )?-", r"python[\d.]*+ -[^\n]{0,300}?pytest "),
        *(rf"{tool} run [^\n]{{0,300}}?pytest " for tool in ("uv", "poetry", "coverage")),
        rf"[\w.-]++(?::| run-test:){COLOURS} {COLOURS}commands\[",
    ),
)
