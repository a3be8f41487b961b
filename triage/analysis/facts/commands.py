"""The commands. The parser, `/agent help`, the dashboard and the manual all go by this table."""

from dataclasses import dataclass

from triage.analysis.facts.stages import Stage

PREFIX = "/agent"
MOST_RERUNS = 1000

_ANY = frozenset(Stage)
_OVER = frozenset({Stage.STOPPED, Stage.LANDED})
_WITH_PATCH = frozenset({Stage.PROVED, Stage.IN_REVIEW, Stage.UPSTREAM})
_WITH_RESULT = _WITH_PATCH | {Stage.FINISHED}
_WITH_FAILURE = frozenset({"fix-proposed", "diagnosed"})


@dataclass(frozen=True)
class CommandSpec:
    name: str
    # As a usage line shows them. Empty if it takes none.
    arguments: str
    summary: str
    # Where it is worth offering, and for which outcomes of a finished one; None is any.
    stages: frozenset[Stage] = _ANY
    outcomes: frozenset[str] | None = None
    # It also works on other people's pull requests.
    anywhere: bool = False

    @property
    def form(self) -> str:
        return f"{PREFIX} {self.name} {self.arguments}".rstrip()


COMMANDS = (
    CommandSpec(
        "fix",
        "TEXT",
        "Revise the patch as told, through the gate. Any other text means the same",
        _WITH_RESULT,
        _WITH_FAILURE,
    ),
    CommandSpec(
        "pause", "", "Stop running work, and push nothing", _ANY - _OVER - {Stage.FINISHED}
    ),
    CommandSpec("resume", "", "Go on after a pause, or start a stopped or finished one again"),
    CommandSpec(
        "stop", "", "Give up, and close its pull requests and tracking issue", _ANY - _OVER
    ),
    CommandSpec(
        "rerun",
        "[N] [on RUNNER]",
        "Run the test again, for more evidence",
        _WITH_RESULT,
        _WITH_FAILURE | {"already-fixed", "not-reproduced", "needs-hardware", "blocked"},
    ),
    CommandSpec(
        "bisect", "", "Look for the commit that broke the test", _WITH_RESULT, _WITH_FAILURE
    ),
    CommandSpec(
        "verify",
        "",
        "Run the gate on this pull request, whoever wrote it",
        frozenset({Stage.IN_REVIEW, Stage.UPSTREAM}),
        anywhere=True,
    ),
    CommandSpec(
        "accept",
        "",
        "The new behaviour is intended: change the test to agree, as a recorded waiver",
        frozenset({Stage.FINISHED}),
        frozenset({"diagnosed"}),
    ),
    CommandSpec(
        "skip",
        "REASON",
        "The last resort: add the narrowest skip, as a recorded waiver",
        _WITH_RESULT,
        _WITH_FAILURE | {"not-reproduced", "needs-hardware"},
    ),
    CommandSpec("rebase", "", "Move the patch onto main, and prove it again", _WITH_PATCH),
    CommandSpec(
        "lgtm",
        "[YOUR WORDS]",
        "Approve this commit and text, and open the upstream pull request",
        frozenset({Stage.IN_REVIEW}),
    ),
    CommandSpec(
        "trust",
        "COMMIT",
        "Let the build have the network at a commit that is on none of the project's branches",
        frozenset(),
    ),
    CommandSpec("status", "", "Say where it stands"),
    CommandSpec("help", "", "List the commands", anywhere=True),
)
COMMANDS_BY_NAME = {command.name: command for command in COMMANDS}


def available_commands(
    stage: Stage | str, outcome: str | None, paused: bool, *, unheld: bool = False
) -> list[CommandSpec]:
    """The commands that are worth offering now. `unheld` is for a landed fix that did not hold."""

    def fits(command: CommandSpec) -> bool:
        if unheld and command.name in ("resume", "stop"):
            return True
        if command.name == "resume":
            return paused or stage in (Stage.STOPPED, Stage.FINISHED)
        if paused and command.name not in ("fix", "stop", "status", "help"):
            return False
        if stage == Stage.FINISHED and command.outcomes is not None:
            return outcome in command.outcomes
        return stage in command.stages

    return list(filter(fits, COMMANDS))
