"""The lines at which reading stops, by how they begin. Every other line is skipped unread.

The patterns run on bytes, after any timestamp and colour. Each starts with a literal where it
can, which the regex engine checks before it tries the rest.
"""

from triage.ingest.logs.text.lines import COLOUR

_COLOUR = rf"(?:{COLOUR})*+"
_END = rf"{_COLOUR}[ \r]*+(?=\n)"

# In a step's header GitHub echoes the script, errors that never fired included. The `step`
# rule passes over all of that.
RULES: dict[str, tuple[str, ...]] = {
    "step": (r"##\[group\]Run ",),
    "copied_step": (r"shell: [/A-Za-z][^\n]{1,300}?\{0\}", r"  shell: [/A-Za-z][^\n]{1,300}?\{0\}"),
    # With a space after it, the marker is a problem matcher's, on a line of a traceback.
    "step_error": (
        r"##\[error\](?! )",
        r"Error: (?:Process completed with exit code|The operation was cancel)",
        r"Error: The (?:action|job) [^\n]{0,300}?has (?:timed out|exceeded)",
        r"\xf0\x9f\x9a\xa8 Error: The command",
        r"Exited with code",
        r"Too long with no output",
        r"ERROR: Job failed",
    ),
    "build_error": (r"FAILED: ", r"CMake Error", r"make(?:\[\d++\])?: \*\*\* "),
    "job_end": (r"Post job cleanup", r"Cleaning up orphan processes"),
    "commit": (
        r"\[command\][^\n]{0,80}git[^\n]{0,8} log -1 --format",
        r"/[\w/]{0,80}/git log -1 --format",
        r"  /[\w/]{0,80}/git log -1 --format",
    ),
    "machine": (
        r"Runner name: ",
        r"Image: ",
        r"Complete job name: ",
        r"Working directory is ",
        r"instance-type: ",
        r"Driver version: ",
        r"Nvidia driver version: ",
        r"ROCk module version ",
        r"GPU \S++ (?:NVIDIA|Tesla|Quadro|GeForce|is healthy)",
        r"\|[ \d|]++(?:NVIDIA|Tesla|Quadro|GeForce|GRID|Device Name|Driver Version)",
        r"  Marketing Name: ",
        r"  Name: ++gfx",
    ),
    "shell": (
        rf"\+\+*+ (?:export |unset |env(?: |{_END})|printenv|(?:\S*/)?(?:python|pytest))",
        r"\$ (?:export |[A-Z_]++=|(?:\S*/)?(?:python|pytest))",
    ),
    # A command as a shell's trace, make, tox, nox or Hatch repeats it.
    "echo": (
        *(rf"{lead}[\w/.$-]++[ =][^\n]{{0,300}}?pytest " for lead in (r"\+\+*+ ", r"\$ ")),
        *(r"nox > ", r"cmd \[\d++\] \| ", r"\[command\][^\n]{0,300}?pytest "),
        *(r"pytest (?:[^\s\d][^\n]{0,300}? )?-", r"python[\d.]*+ -[^\n]{0,300}?pytest "),
        *(rf"{tool} run [^\n]{{0,300}}?pytest " for tool in ("uv", "poetry", "coverage")),
        rf"[\w.-]++(?::| run-test:){_COLOUR} {_COLOUR}commands\[",
    ),
    "banner": (r"==*+ [^\n]{1,300}=" + _END,),
    "quiet_tally": (r"[1-9]\d*+ (?:passed|failed|error|skipped|rerun)[^\n]{0,300} in [\d.]++s",),
    "pytest_header": (r"platform \S++ -- Python ", r"rootdir: "),
    "section": (r"__*+ (?!_ )[^\n]++(?<=[_m\r ])",),
    "captured": (r"--*+ Captured ",),
    "summary": (
        rf"FAILED{_COLOUR} (?!CONSISTENTLY)",
        rf"ERROR{_COLOUR} (?:\[[\d.]++s\] )?(?:[^\s:]++(?:::|(?<=\.py))|[^\n:]++::)",
        rf"RERUN{_COLOUR} ",
        r"SUBFAIL",
        r"\([^\n]{0,200}?\) SUBFAIL",
        r"\[[^\n\]]{0,200}+\](?: \([^\n]{0,200}?\))? SUBFAIL",
    ),
    "interrupt": (r"!!*+ KeyboardInterrupt",),
    "unittest_case": (
        rf"FAIL{_COLOUR}(?: \[[\d.]++s\])?: ",
        rf"ERROR{_COLOUR}(?: \[[\d.]++s\])?: {_COLOUR}\w[^\s()]*+ \(",
        r"UNEXPECTED SUCCESS",
    ),
    "unittest_tally": (r"Ran \d++ tests? in ",),
    "doctest": (r"\*{70}" + _END,),
    "traceback": (
        r"Traceback \(most recent call last\)",
        r"\+ Exception Group Traceback",
        r"  *+(?:File \"|Traceback \(most|\+ Exception Group T|\|   File \"|\| Traceback \(most)",
        r"File \"",
        r"ImportError while loading conftest",
        r"INTERNALERROR> Traceback",
    ),
    "explanation": (r"E   ",),
    "repro": (r"To execute this test, run",),
    "dump": (r"Current thread 0x", r"Thread 0x", r"Stack \(most recent call first\)"),
    "hung_stack": (r"~~*+ Stack of ",),
    "items": (r"Running \d++ items in this shard",),
    "harness": (
        r"PRINTING LOG FILE of ",
        r"##\[group\]PRINTING LOG FILE of ",
        r"Executing \[",
        r"FINISHED PRINTING LOG",
        r"Test results will be stored in test-reports/python-pytest",
    ),
    "exit_code": (r"Got exit code ", r"Command took >"),
    "verdict": (r"FAILED CONSISTENTLY: ", r"The following tests failed "),
    "benchmark": (r"REGRESSION: benchmark ", r"WIN: benchmark "),
    "file_ended": (
        r"[a-z][\w/.-]*+ (?:\d++/\d++ )?(?:failed!|was successful, )",
        r"RuntimeError: [\w/.-]++ (?:\d++/\d++ )?failed!",
    ),
}
