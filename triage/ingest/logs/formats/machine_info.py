"""Lines that describe the machine: the runner's banner, nvidia-smi, rocminfo and xpu-smi."""

import re

from triage.ingest.logs.model import TRUNCATED
from triage.ingest.logs.runs.state import ParserState, Rule

# rocminfo lists the processors too, and gives some GPUs no more than a generic name.
_NOT_A_GPU_MODEL = r"(?i:EPYC|Ryzen|Xeon|Core|CPU|Processor|Radeon Graphics|Device)"
# The first line to give a fact wins. RULES must stop at each of these lines.
_FACTS = (
    ("runner_name", r"Runner name: '(.+)'"),
    ("hosted_image", r"Image: ((?:ubuntu|windows|macos)-\S+)"),
    ("job_name", r"Complete job name: (.+)"),
    ("checkout", r"Working directory is '(.+)'"),
    ("instance", r"instance-type: (\S+)"),
    ("driver", r"\| NVIDIA-SMI \S+ +(?:Driver|KMD) Version: (\S+)"),
    (
        "driver",
        r"(?:\|[ |]*)?(?:Driver [Vv]ersion|Nvidia driver version|ROCk module version):? ([\w.]+)",
    ),
    ("cuda", r"\| +\d+ +((?:NVIDIA|Tesla|Quadro|GeForce|GRID) .+?) +(?:On|Off|TCC|WDDM) "),
    ("cuda", r"GPU \d+: ((?:NVIDIA|Tesla|Quadro|GeForce) [^(]+?)(?: \(UUID|$)"),
    ("rocm", rf" *Marketing Name: +(?!.*{_NOT_A_GPU_MODEL})(\S.+)"),
    ("gfx", r" *Name: +(gfx\w+)"),
    ("xpu", r"\|[ \d]*\| Device Name: (Intel.+?) *\|"),
    ("xpu", r"GPU \S+ is healthy: (.+)"),
)


def on_machine(log: ParserState) -> None:
    """Record the fact that the line gives, unless it is known already."""
    text, facts = log.scanner.read().text, log.machine_facts
    for fact, pattern in _FACTS:
        # A name that was cut short yields to one that completes it.
        known = facts.get(fact, TRUNCATED)
        found = re.match(pattern, text) if known.endswith(TRUNCATED) else None
        if found and found[1].startswith(known.removesuffix(TRUNCATED)):
            facts[fact] = found[1].strip()
            return


RULES = (
    Rule(
        on_machine,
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
)
