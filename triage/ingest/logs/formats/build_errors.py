"""The first error of a build by ninja, CMake or make."""

from triage.ingest.logs.runs.state import ParserState, Rule


def on_build_error(log: ParserState) -> None:
    """Record the compiler's first error under the build tool's failure line."""
    line = log.scanner.read()
    lines = [line, *log.scanner.read_until(lambda _: log.scanner.rule_ahead(), 40)]
    log.job.build_failed(lines, log.session.process)


RULES = (Rule(on_build_error, r"FAILED: ", r"CMake Error", r"make(?:\[\d++\])?: \*\*\* "),)
