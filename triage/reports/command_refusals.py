"""What the service answers to a command that it settles at once, or does not take."""

from collections.abc import Sequence
from textwrap import shorten

from triage.analysis.facts.commands import PREFIX, CommandSpec
from triage.base.document import Block, Grid, Paragraph, code, listed, ticked
from triage.base.text import count


def _say(command: str) -> str:
    return code(f"{PREFIX} {command}")


def help_for(commands: Sequence[CommandSpec], on_github: bool) -> list[Block]:
    rows = tuple((code(command.form), command.summary) for command in commands)
    how = (
        f"Start a line with {code(PREFIX)}, in a comment, an inline comment or a review. "
        "Quotes, code and edits are not read. People with write access are obeyed."
    )
    return [Grid(("Command", "What it does"), rows), *[Paragraph(how)] * on_github]


def explain_unclear(why: str, command: CommandSpec, text: str) -> str:
    """Why a command was not understood, and what to write instead."""
    line = shorten(text.partition("\n")[0][:200], 80, placeholder=" ...")
    as_a_request = f"To ask for a change to the patch, start with {_say('fix')}."
    if why == "typo":
        return f"{code(line)} is not a command. Did you mean {code(command.form)}? {as_a_request}"
    if why == "form":
        return f"The form is {code(command.form)}. {ticked(command.arguments_hint)}"
    if command.name == "lgtm":
        return (
            f"{code(line)} reads as an approval with a condition, and an approval covers this "
            f"exact commit. {as_a_request} To approve it as it is, say {_say('lgtm: YOUR WORDS')}."
        )
    plainly = f"{command.name}: {command.arguments}" if command.arguments else command.name
    aim = "see where it stands" if command.name == "status" else command.name
    return f"{code(line)} could mean two things. To {aim}, say {_say(plainly)}. {as_a_request}"


def unclear(why: str, command: CommandSpec, text: str) -> list[Block]:
    return [Paragraph(explain_unclear(why, command, text), "Nothing was done.")]


def not_obeyed(login: str, repositories: Sequence[str]) -> list[Block]:
    places = " or ".join(map(code, repositories))
    text = (
        f"GitHub did not confirm that {code(login)} can write to {places}. A maintainer can give "
        f"the command, or add the user's id to {code('review.allowlist')}."
    )
    return [Paragraph(text, "Nothing was done.")]


def was_edited() -> list[Block]:
    text = (
        "The comment had been edited by the time it was read, and others can edit a comment too. "
        "Write the command in a new one."
    )
    return [Paragraph(text, "Nothing was done.")]


def not_our_pull_request(commands: Sequence[CommandSpec]) -> list[Block]:
    names = listed(code(command.form) for command in commands)
    text = f"This pull request is not one of triage's, so only {names} work here."
    return [Paragraph(text, "Nothing was done.")]


def is_stopped(name: str) -> list[Block]:
    again = "" if name in ("stop", "pause") else f"; then give {code(name)} once more"
    text = f"This investigation has been stopped. {_say('resume')} starts it again{again}."
    return [Paragraph(text, "Nothing was done.")]


def has_landed() -> list[Block]:
    return [Paragraph("The fix has landed, so there is nothing to give up.", "Nothing was done.")]


def undone(name: str, later: str, actor: str) -> list[Block]:
    text = f"This {code(name)} arrived after a newer {code(later)} by {code(actor)}, which stands."
    return [Paragraph(text, "Nothing was changed.")]


def paused(already: bool) -> list[Block]:
    text = (
        "Running work is being stopped, and nothing will be pushed. Other commands wait until "
        f"{_say('resume')} or {_say('fix TEXT')}."
    )
    return [Paragraph(text, "Already paused." if already else "Paused.")]


def still_paused() -> list[Block]:
    return [Paragraph(f"{_say('resume')} or {_say('fix TEXT')} goes on.", "Still paused.")]


def resumed(was_paused: bool, waiting: int) -> list[Block]:
    if not was_paused:
        return [Paragraph(f"{_say('status')} says where it stands.", "It was not paused.")]
    text = "The work goes on, and finished runs are kept."
    return [
        Paragraph(f"{text} Waiting: {count(waiting, 'command')}." if waiting else text, "Resumed.")
    ]


def started_again() -> list[Block]:
    text = "A new round reads the issue, its evidence and main as they are now."
    return [Paragraph(text, "Started again.")]


def trusted(commit: str, restarted: bool) -> list[Block]:
    then = "A new round has begun." if restarted else "That holds from the next run on."
    text = f"At commit {code(commit[:10])}, {code('prepare')} may use the network. {then}"
    return [Paragraph(text, "Trusted.")]


def stopped() -> list[Block]:
    text = (
        "Any pull request or tracking issue of this investigation is being closed. The test stays "
        f"disabled. {_say('resume')} starts it again."
    )
    return [Paragraph(text, "Stopped.")]


def overtaken_by_stop(name: str, actor: str) -> list[Block]:
    text = f"{code(actor)} stopped the investigation before this {code(name)} was finished."
    return [Paragraph(f"{text} {_say('resume')} starts it again.", "Not done.")]


def still_waiting(number: int, paused: bool, waiting: str | None) -> list[Block]:
    """For the terminal."""
    why = f"It is waiting for {waiting}. " if waiting else ""
    if paused:
        why = f"The investigation is paused until {code(f'triage agent {number} resume')}. "
    again = "The same command, given again before it is answered, waits for that answer."
    return [Paragraph(why + again, "Queued.")]
