"""Wording that several commands share. A command's own replies are in its handler."""

from textwrap import shorten

from triage.analysis.facts.commands import PREFIX, CommandSpec
from triage.base.document import Block, Paragraph, code, ticked

NOT_REPRODUCED = (
    "The failure has not been reproduced, so no patch can be shown to fix it. "
    "`/agent rerun` tries again."
)
NO_PATCH = "There is no patch. `/agent fix` takes one."
UNDONE = "A later change altered those lines, so the diff no longer shows it."
JUDGE_AGAIN = "`/agent verify` puts it through the gate, going on from any stored runs."


def sentence(text: str, lead: str = "") -> list[Block]:
    """Return a one-paragraph reply. `text` has its code in backticks, and `lead` is set in bold."""
    return [Paragraph(ticked(text), lead)]


def passes_on(commit: str) -> str:
    return f"The test does not fail on main at `{commit[:10]}`, so it may be fixed there."


def gate_refusal(refusal: str | None, what: str = "it") -> str:
    """Word a refusal that is stored as "CHECK: DETAIL"."""
    check, _, detail = (refusal or "").partition(": ")
    return f'The gate refused {what} at the check "{check}". {detail}'


def _command(text: str) -> str:
    return code(f"{PREFIX} {text}")


def explain_unclear(why: str, command: CommandSpec, text: str) -> str:
    """Say why a command was not understood, and what to write instead."""
    line = shorten(text.partition("\n")[0][:200], 80, placeholder=" ...")
    as_a_request = f"To ask for a change to the patch, start with {_command('fix')}."
    if why == "typo":
        return f"{code(line)} is not a command. Did you mean {code(command.form)}? {as_a_request}"
    if why == "form":
        return f"The form is {code(command.form)}. {ticked(command.arguments_hint)}"
    if command.name == "lgtm":
        return (
            f"{code(line)} reads as an approval with a condition, and an approval covers this "
            f"exact commit. {as_a_request} To approve it as it is, say "
            f"{_command('lgtm: YOUR WORDS')}."
        )
    plainly = f"{command.name}: {command.arguments}" if command.arguments else command.name
    aim = "see where it stands" if command.name == "status" else command.name
    return f"{code(line)} could mean two things. To {aim}, say {_command(plainly)}. {as_a_request}"


def still_waiting(number: int, paused: bool, waiting: str | None) -> list[Block]:
    """Tell someone at the terminal that their command is queued, and why."""
    why = f"It is waiting for {waiting}. " if waiting else ""
    if paused:
        why = f"The investigation is paused until {code(f'triage agent {number} resume')}. "
    again = "The same command, given again before it is answered, waits for that answer."
    return [Paragraph(why + again, "Queued.")]
