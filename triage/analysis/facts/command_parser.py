"""Read what follows /agent. Where a wrong guess would do harm, the answer is a question."""

import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Literal

from triage.analysis.facts.command_lines import split_comment
from triage.analysis.facts.commands import COMMANDS_BY_NAME, MOST_RERUNS, PREFIX


@dataclass(frozen=True)
class ParsedCommand:
    name: str
    # What followed the name.
    text: str = ""
    # A `fix` that was read from free text or a question, and so ends no pause.
    implied: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class UnclearCommand:
    # "typo": `name` is probably meant. "form": its arguments are wrong. "ambiguous": it may be
    # that command, or a request about the patch.
    why: Literal["typo", "form", "ambiguous"]
    name: str
    text: str


@dataclass(frozen=True)
class RerunArguments:
    times: int | None = None
    runner: str | None = None


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_CAN_YOU = _pattern(r"(?:can|could|would) you")
_POLITELY = rf"(?:(?:{_CAN_YOU.pattern}|please|pl[sz]|kindly),? +)*"
_WORD = _pattern(rf"{_POLITELY}([a-z]+(?:-[a-z]+)?)(?=$|\s|[:,;!?]|\.+(?:\s|$))")
_FILLER = r"please|(?:for )?now|thanks|again|it|(?:this|the) (?:pr|one|test|patch)|this"
_OWN_FILLER = {
    "rebase": r"|on(?:to)? (?:(?:the )?latest )?(?:main|master|trunk)",
    "accept": r"|(?:the )?new (?:values?|behaviou?r|output)",
    "resume": r"|work(?:ing)?",
    "help": "|me|" + "|".join(COMMANDS_BY_NAME),
}
# Sets a remark apart from the command.
_SEPARATOR = _pattern(r"[ \t]*(?:[:,;.!]+|[-\u2013\u2014]+(?=\s))[ \t]*")
_RERUN = _pattern(
    r"(?:(?:--times[ =]|x)?(?P<times>[0-9][0-9,]{0,8})(?: ?x| (?:more )?times?| runs)?(?: |$))?"
    r"(?:on (?:the |an? )?`?(?P<runner>[\w.:/@+-]*\w)`?(?: (?P<after>[0-9]{1,7}) times)?)?"
)
_COMMIT = _pattern(r"(?:commit )?`?([0-9a-f]{40}|[0-9a-f]{64})`?")
_LEAD_IN = _pattern(r"(?:(?:following this|as follows|like this):?[ \t]*(?:\n|$)|following this:)")
_POINTS_UP = _pattern(r"(?:(?:this|that|it|(?:the |as )?above|please)\W*)*")
# "stop using sleep" is about the patch, and "stop pushing" about us.
_HABIT = _pattern(r"(?!(?:work|push|try|runn|investigat|do|comment|post|everyth)ing)\w+ing +\S")
_OBJECT = _pattern(r"(?:the|this|that|these|those|all|only|over|lines?|an?|any|\w+ing the)\b")
_BECAUSE = _pattern(r"(?:(?:it|th(?:is|e)(?: test)?) +)?(?:because|since|due to|until|as|on)\b")
_RESERVATION = _pattern(
    r"(?:but|except|modulo|pending|apart from|aside from|other than|as long as"
    r"|with (?:\w+ ){0,3}(?:nits?|comments?))\b|\?"
)
# An explanation may start so too, which is why a colon or a new line lets it pass.
_CONDITION = _pattern(r"[ \t,-]*(?:once|after|if|when|assuming|provided|unless)\b")
_PRAISE = _pattern(
    r"(?:(?:overall|otherwise|mostly|generally|thanks|thank you|nice|great|to me|from me)\b\W*)*"
)
# Someone's account of the fix seldom asks for anything.
_REQUEST = _pattern(
    r"\b(?:please \w+|wait|nits?|before (?:you|we|it|this|sending|merging|landing))\b"
    r"|\bfirst\W*$"
)
# Other bots' words, which alone on a line are no request about the patch.
_SYNONYMS = {
    **dict.fromkeys(("cancel", "abort", "close", "quit"), "stop"),
    **dict.fromkeys(("continue", "unpause", "restart", "start", "reopen"), "resume"),
    **dict.fromkeys(("retry", "retest", "run", "test"), "rerun"),
    **dict.fromkeys(("approve", "approved", "merge", "land", "ship"), "lgtm"),
    **dict.fromkeys(("hold", "wait"), "pause"),
}
# Perhaps no request about the patch. As a `fix`, each would let a push through.
_PERHAPS = {
    "pause": _pattern(
        rf"{_POLITELY}(?:hold (?:on|off|up|it|this)|hang on|wait|not (?:yet|now)"
        r"|(?:don['\u2019]?t|do not|never|no(?: more)?) "
        r"(?:push(?:es|ing)?|merge|send|land|commit|\w+ anything))\b(?![.(]\S)"
    ),
    "stop": _pattern(rf"{_POLITELY}(?:cancel|abort|give up|never ?mind)\b(?![.(]\S)"),
    "status": _pattern(r"(?:what(?:['\u2019]?s| is) (?:the )?status|any (?:news|updates?))\b"),
}
_THANKS = _pattern(r"(?:(?:thanks?|thx|you|a lot|ok(?:ay)?|nice|great|good|job|work)\b\W*)+")
# One slip away from a command, but also the first word of an ordinary request.
_ENGLISH = _pattern(r"fit|mix|six|parse|cause|presume|step|top|slip|snip|skim|heap|held")


def parse_comment(body: str) -> list[ParsedCommand | UnclearCommand]:
    """The commands in a comment, in order."""
    before, texts = split_comment(body)
    found = [parse_command(text) for text in texts]
    match found:
        case [ParsedCommand("fix", text) as first, *rest] if (
            before.strip() and _POINTS_UP.fullmatch(text)
        ):
            return [replace(first, text=_trimmed(before)), *rest]
    return found


def parse_command(text: str) -> ParsedCommand | UnclearCommand:
    """One command, with or without /agent. No later line starts another."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text = _trimmed(re.sub(rf"(?i)^\s*{PREFIX}(?=\s|$)", "", text).lstrip(" \t\xa0"))
    first = _WORD.match(text)
    if first is None:
        return _free_text(text, "", "") if re.search(r"\w", text) else ParsedCommand("help")
    word, rest = first[1].lower().replace("re-", "re"), text[first.end() :]
    if word not in COMMANDS_BY_NAME:
        return _free_text(text, word, rest.partition("\n")[0])
    apart = _SEPARATOR.match(rest)
    said = _trimmed(rest[apart.end() :] if apart else rest.lstrip(" \t\xa0"))
    is_question = rest.partition("\n")[0].rstrip().endswith("?")
    asks = bool((is_question or _CAN_YOU.search(first[0])) and not apart)
    doubts = bool(re.search(r"\?(\s|$)", rest.partition("\n")[0]))
    if word == "fix":
        said = _trimmed(_LEAD_IN.sub("", said, 1)) if _LEAD_IN.match(said) else said
        return ParsedCommand("fix", said, implied=doubts and not apart)
    # "Can you skip seeding?" is about the patch, and a waiver is no thing to guess at.
    if (word == "skip" and asks) or (word == "resume" and doubts):
        return UnclearCommand("ambiguous", word, text)
    if word in ("lgtm", "accept") and _has_strings_attached(rest, said):
        return UnclearCommand("ambiguous", word, text)
    if word == "lgtm":
        return ParsedCommand(word, said)
    if word == "trust":
        return _trust(text, said)
    # Later lines are a remark, and so is what a comma or a colon sets apart.
    line = "" if apart else rest.partition("\n")[0].strip()
    match _reading(word, line, said):
        case "command":
            return ParsedCommand(word, said)
        case "fix":
            return ParsedCommand("fix", text, implied=True)
        case why:
            return UnclearCommand(why, word, text)


def _trust(text: str, said: str) -> ParsedCommand | UnclearCommand:
    """Only a whole hash will do, since anyone can make two commits that share a short one."""
    if found := _COMMIT.fullmatch(_without_filler("trust", said.partition("\n")[0])):
        return ParsedCommand("trust", found[1].lower())
    if len(said.split()) > 2 and not re.search(r"(?i)\b(?:[0-9a-f]{7,}|commit)\b", said):
        return ParsedCommand("fix", text, implied=True)
    return UnclearCommand("form", "trust", text)


def _free_text(text: str, word: str, line: str) -> ParsedCommand | UnclearCommand:
    """It starts with `word`, which is no command, and `line` follows that."""
    if meant := "help" if _THANKS.fullmatch(text) else _meant(word, line):
        return UnclearCommand("typo", meant, text)
    perhaps = next((name for name, form in _PERHAPS.items() if form.match(text)), None)
    return (
        UnclearCommand("ambiguous", perhaps, text)
        if perhaps
        else ParsedCommand("fix", text, implied=True)
    )


def _has_strings_attached(rest: str, said: str) -> bool:
    """`rest` is all that follows the command's name, and `said` that without a separator."""
    remark = _PRAISE.sub("", said, 1)
    if _RESERVATION.match(remark) or _CONDITION.match(rest if remark == said else remark):
        return True
    line = rest.partition("\n")[0]
    return not line.lstrip().startswith(":") and _REQUEST.search(line) is not None


def _reading(name: str, line: str, said: str) -> Literal["command", "fix", "form", "ambiguous"]:
    """What a text that starts with `name` is. `line` is the rest of its first clause."""
    if name == "rerun":
        return "command" if parse_rerun(said) else "form"
    if name == "skip":
        if not _without_filler(name, said):
            return "form"
        return "ambiguous" if _OBJECT.match(line) and not _BECAUSE.match(line) else "command"
    if name in ("status", "help"):
        asks = not _without_filler(name, line.rstrip("?")) or re.match(r"(?i)of|on |update", line)
        return "command" if asks else "fix"
    # A pause that was not meant costs little, and one that was missed lets a push through.
    if name == "pause" or not _without_filler(name, line):
        return "command"
    return "fix" if name == "stop" and _HABIT.match(line) else "ambiguous"


def parse_rerun(text: str) -> RerunArguments | None:
    """What follows `rerun`; None if it is not `[N] [on RUNNER]`. Later lines are a remark."""
    found = _RERUN.fullmatch(_without_filler("rerun", text.partition("\n")[0]))
    if found is None:
        return None
    digits = found["times"] or found["after"]
    times = int(digits.replace(",", "")) if digits else None
    return (
        RerunArguments(times, found["runner"])
        if times is None or 0 < times <= MOST_RERUNS
        else None
    )


def _without_filler(name: str, line: str) -> str:
    filler = rf"(?i)(?<!\S)(?:{_FILLER}{_OWN_FILLER.get(name, '')})[.,!]*(?!\S)"
    return " ".join(re.sub(filler, " ", line).split()).rstrip(".,!")


def _meant(word: str, line: str) -> str | None:
    """The command that `word` is probably a slip for."""
    if parse_rerun(line.rstrip("?")):
        # No sentence follows, so a likeness is enough.
        close = get_close_matches(word, COMMANDS_BY_NAME, n=1, cutoff=0.7)
        if meant := _SYNONYMS.get(word) or next(iter(close), None):
            return meant
    elif _ENGLISH.fullmatch(word):
        return None
    return next((name for name in COMMANDS_BY_NAME if _one_slip_apart(word, name)), None)


def _one_slip_apart(word: str, name: str) -> bool:
    """A letter added, dropped or changed, or two swapped."""
    same = next((n for n, (a, b) in enumerate(zip(word, name, strict=False)) if a != b), None)
    if same is None:
        return abs(len(word) - len(name)) == 1
    word, name = word[same:], name[same:]
    return name[1:] in (word, word[1:]) or name in (word[1:], word[1::-1] + word[2:])


def _trimmed(text: str) -> str:
    """Without blank lines around it. A diff's last line may be a space, which must stay."""
    return re.sub(r"\A(?:[ \t]*\n)+", "", text).rstrip("\n") if text.strip() else ""
