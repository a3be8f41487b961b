"""One pass over a text log, from one line of interest to the next."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from triage.logs import copied_steps, harness_lines, job_lines, runner_lines
from triage.logs.reading import Reading
from triage.logs.report import LogReport, report_of

# Each reads at least the line at which its rule stopped.
HANDLERS: dict[str, Callable[[Reading], None]] = {
    "step": job_lines.on_step,
    "copied_step": copied_steps.on_copied_step,
    "step_error": job_lines.on_step_error,
    "build_error": job_lines.on_build_error,
    "job_end": job_lines.on_job_end,
    "commit": job_lines.on_commit,
    "machine": job_lines.on_machine,
    "shell": job_lines.on_shell,
    "echo": job_lines.on_echo,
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
    "items": harness_lines.on_items,
    "harness": harness_lines.on_harness,
    "exit_code": harness_lines.on_exit_code,
    "verdict": harness_lines.on_verdict,
    "file_ended": harness_lines.on_file_ended,
    "benchmark": harness_lines.on_benchmark,
}
# While a test's captured output is printed, only these rules count.
_OUTSIDE_CAPTURE = {
    *("section", "banner", "quiet_tally", "captured", "interrupt"),
    *("step", "step_error", "exit_code", "harness", "verdict", "dump", "hung_stack"),
}


def read_blocks(
    blocks: Iterator[bytes], member: str | None = None, pasted: bool = False
) -> LogReport:
    log = Reading(blocks, member, pasted)
    while rule := log.scanner.seek():
        if log.session.in_captured_output and rule not in _OUTSIDE_CAPTURE:
            log.scanner.skip()
        else:
            HANDLERS[rule](log)
    log.close()
    return replace(report_of(log.ledger, log.machine, log.last_process), is_green=log.job.is_green)
