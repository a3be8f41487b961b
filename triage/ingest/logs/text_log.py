"""One pass over a text log, from one line of interest to the next."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from triage.ingest.logs import copied_steps, runner_lines
from triage.ingest.logs.formats import ci_steps, pytorch_harness
from triage.ingest.logs.report import LogReport, report_of
from triage.ingest.logs.runs.state import ParserState

# Each reads at least the line at which its rule stopped.
HANDLERS: dict[str, Callable[[ParserState], None]] = {
    "step": ci_steps.on_step,
    "copied_step": copied_steps.on_copied_step,
    "step_error": ci_steps.on_step_error,
    "build_error": ci_steps.on_build_error,
    "job_end": ci_steps.on_job_end,
    "commit": ci_steps.on_commit,
    "machine": ci_steps.on_machine,
    "shell": ci_steps.on_shell,
    "echo": ci_steps.on_echo,
    "banner": runner_lines.on_banner,
    "quiet_tally": runner_lines.on_quiet_tally,
    "pytest_header": runner_lines.on_pytest_header,
    "section": runner_lines.on_section,
    "captured": runner_lines.on_captured,
    "summary": runner_lines.on_summary,
    "interrupt": runner_lines.on_interrupt,
    "unittest_case": runner_lines.on_unittest_case,
    "unittest_tally": runner_lines.on_unittest_tally,
    "doctest": runner_lines.on_doctest,
    "traceback": runner_lines.on_traceback,
    "explanation": runner_lines.on_explanation,
    "repro": runner_lines.on_repro,
    "dump": runner_lines.on_dump,
    "hung_stack": runner_lines.on_hung_stack,
    "items": pytorch_harness.on_items,
    "harness": pytorch_harness.on_harness,
    "exit_code": pytorch_harness.on_exit_code,
    "verdict": pytorch_harness.on_verdict,
    "file_ended": pytorch_harness.on_file_ended,
    "benchmark": pytorch_harness.on_benchmark,
}
# While a test's captured output is printed, only these rules count.
_OUTSIDE_CAPTURE = {
    *("section", "banner", "quiet_tally", "captured", "interrupt"),
    *("step", "step_error", "exit_code", "harness", "verdict", "dump", "hung_stack"),
}


def read_blocks(
    blocks: Iterator[bytes], member: str | None = None, pasted: bool = False
) -> LogReport:
    log = ParserState(blocks, member, pasted)
    while rule := log.scanner.seek():
        if log.session.in_captured_output and rule not in _OUTSIDE_CAPTURE:
            log.scanner.skip()
        else:
            HANDLERS[rule](log)
    log.close()
    return replace(report_of(log.ledger, log.machine, log.last_process), is_green=log.job.is_green)
