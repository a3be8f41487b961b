"""Check quoted numbers against the diff, the source and the runs."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from triage.analysis.gate.static.words.locations import without_paths
from triage.analysis.gate.static.words.project_text import ProjectText
from triage.analysis.gate.static.words.sentences import Claim, Sentence
from triage.ingest.logs.exceptions.numbers import numbers_in

_NUMBER = (
    r"(?<![\w.#])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d[\d_]{0,30})"
    r"(?:\.\d{1,30})?(?:[eE][-+]?\d{1,2})?(?!\d|\.\d)"
)
_ROUGHLY = r"(?:(?:about|around|roughly|nearly|only|just|up to|at most|now|~) ?)*`?"
_CHANGES = re.compile(
    r"(?i)\b(chang|rais|lower|loosen|relax|tighten|bump|updat|refresh|reset|increas|decreas"
    r"|widen|reduc|mov|grow|grew|drop|fell|rose|went|go|set)\w*"
)
_FROM_TO = re.compile(
    rf"(?:from `?(?:\w+=)?(?P<old>{_NUMBER})\w?`? to |(?P<was>{_NUMBER})`? ?(?:->|→|=>) ?)"
    rf"`?(?:\w+=)?(?P<new>{_NUMBER})(?! ?%)"
)
_SETTING = re.compile(
    rf"(?P<name>[A-Za-z_]+)`?(?: ?= ?| (?:is|of|to|at|with) | (?=\d)){_ROUGHLY}(?P<value>{_NUMBER})"
    r"(?! ?%|x\b| times| ms| milli| min| ulp| ULP)"
)
_ERROR = re.compile(
    r"(?i)\b(?:errors?|differences?|deviation|mismatch)\b(?: [a-z]+){0,5}?:? "
    rf"{_ROUGHLY}(?P<value>{_NUMBER})(?! ?%|x\b| times| ulp)"
)
_SEEN = re.compile(
    r"(?i)\b(?:measured|observed|counted|recorded|now (?:has|holds|gives|counts|takes|costs))"
    rf"(?: [a-z]+){{0,3}}?:? {_ROUGHLY}(?P<value>{_NUMBER})(?! ?%|x\b| times| runs| seeds| inputs)"
)
_PERCENT = re.compile(rf"(?P<value>{_NUMBER}) ?%")
_RUNS = re.compile(
    rf"{_NUMBER}(?:(?: of |/| out of | in ){_NUMBER})? (?:\w+ )?(?:runs?|times|seeds)\b"
)
_BOUND = re.compile(r"(?i)below|under|within|less than|exceed|above|over|allow|catch")
_COMPARES = re.compile(r"(?i)drift|slower|faster|more|fewer|higher|cost")
_HISTORY = re.compile(r"(?i)\b(was|were|old|previous\w*|before|used to|instead of|default|not)\b")
# What prose calls a setting, and what code does.
_NAMES = {"tolerance": r"\w*tol\w*|delta|rel|abs", "seed": r"\w*seed|default_rng|RandomState"}
_NAMES |= {"timeout": "timeout|join|wait", "deadline": r"timeout|monotonic\(\) \+|time\(\) \+"}
# Another machine measures a somewhat different error.
_ERROR_FACTOR = 1.5

# Whether a figure holds, or None if that cannot be told, and why it does not.
_Verdict = tuple[bool | None, str]


class NumberChecker:
    """Finds the numbers that a sentence quotes, and judges each by how it is used."""

    def __init__(self, sources: ProjectText, measured: Sequence[str]) -> None:
        self._sources, patch = sources, sources.patch
        cause, message = patch.cause, patch.failure_message
        numbers = numbers_in(message)
        self._errors = [e for e in (numbers.absolute_difference, numbers.relative_difference) if e]
        said = [*measured, message]
        if cause and cause.rounding:
            self._errors += [cause.rounding.worst_error, cause.rounding.limit]
            said.append(cause.rounding.sentence)
        if cause and cause.refresh:
            said += [cause.refresh.sentence, cause.refresh.old, cause.refresh.new]
        tallies = [cause.failing, cause.control, *cause.ruled_out] if cause else []
        counts = [n for t in tallies if t for n in (t.failed, t.passed, len(t.runs))]
        self._run = [*_numbers_in_text("\n".join(said)), *self._errors, *counts]
        removed = (line for file in patch.files for line in file.removed.values())
        self._removed = _numbers_in_text("\n".join(removed))
        self._added = _numbers_in_text(sources.added_code)
        self._source = _numbers_in_text(sources.nearby_code)

    def claims(self, sentence: Sentence) -> Iterator[Claim]:
        text = without_paths(sentence)
        for pattern, judge in (
            (_FROM_TO, self._from_to),
            (_ERROR, self._error),
            (_SETTING, self._setting),
            (_SEEN, self._seen),
            (_PERCENT, self._percent),
            (_RUNS, self._runs),
        ):
            for found in pattern.finditer(text):
                if verdict := judge(found):
                    holds, why = verdict
                    if holds is False and sentence.is_example(found.start()):
                        holds = None
                    yield Claim(sentence, found[0].replace("`", ""), holds, why)
                    text = text.replace(found[0], " " * len(found[0]))

    def _from_to(self, found: re.Match[str]) -> _Verdict | None:
        old, new = found["old"] or found["was"], found["new"]
        if not (found["was"] or _CHANGES.search(found.string, 0, found.start())):
            return None
        was_edited, is_edited = _matches(old, self._removed), _matches(new, self._added)
        if was_edited and is_edited:
            return True, ""
        if (was_edited and _is_distinctive(old)) and not self._was_measured(new):
            return False, f"the patch does not change {old} to {new}"
        if (is_edited and _is_distinctive(new)) and self._removed and not self._was_measured(old):
            return False, f"the value before the patch is not {old}"
        return all(_matches(value, self._source + self._run) for value in (old, new)) or None, ""

    def _was_measured(self, number: str) -> bool:
        return any(math.isclose(_value(number), seen, rel_tol=0.001) for seen in self._run)

    def _error(self, found: re.Match[str]) -> _Verdict | None:
        value = found["value"]
        if not 0 < _value(value) < 1:
            return None
        ratios = (_value(value) / error for error in self._errors if error)
        near = any(1 / _ERROR_FACTOR <= ratio <= _ERROR_FACTOR for ratio in ratios)
        measured = re.search(r"(?i)measur|observ|worst|largest|max|actual|seen", found.string)
        if near or _matches(value, self._run) or (not measured and _matches(value, self._source)):
            return True, ""
        bounded = _BOUND.search(found[0])
        elsewhere = re.search(r"(?i)\bon (?!this)|\bper\b|\beach\b|\beps", found.string)
        if bounded or elsewhere or not self._errors:
            return None, ""
        seen = " and ".join(dict.fromkeys(f"{error:.2g}" for error in self._errors[:3]))
        return False, f"the runs measured {seen}, not {value}"

    def _setting(self, found: re.Match[str]) -> _Verdict | None:
        name, value = found["name"], found["value"]
        in_code = _NAMES.get(name.lower().removesuffix("s").removesuffix("ed") or name)
        in_code = in_code or _NAMES.get(name.lower(), re.escape(name))
        pattern = rf"""\b(?:{in_code})["']? ?[=:(]? ?["']?({_NUMBER})"""
        given = [_value(number) for number in re.findall(pattern, self._sources.added_code)]
        is_setting = name.lower() in _NAMES or "=" in found[0] or "_" in name or "tol" in name
        if not (given and is_setting):
            return None
        earlier = [_value(number) for number in re.findall(pattern, self._sources.nearby_code)]
        if _matches(value, given + earlier):
            return True, ""
        if _HISTORY.search(found.string) or re.search("(?i)too|fail", found.string):
            return None, ""
        return False, f"the patch gives {name} as {given[0]:g}, not {value}"

    def _seen(self, found: re.Match[str]) -> _Verdict | None:
        value = found["value"]
        if _matches(value, self._run + self._source):
            return True, ""
        # A figure of the size of the one that the patch sets can only mean that one.
        new = (n for n in self._added if n not in self._removed)
        similar = [n for n in new if 0.5 < _value(value) / (n or 1) < 2]
        if similar and _is_distinctive(value):
            return False, f"no run gave {value}, and the patch has {similar[0]:.15g}"
        return None, ""

    def _percent(self, found: re.Match[str]) -> _Verdict | None:
        old = [n for n in self._removed if n and n not in self._added]
        new = [n for n in self._added if n and n not in self._removed]
        pairs = [(old[0], new[0]), (new[0], old[0])] if len(old) == len(new) == 1 else []
        moves = [abs(after / before - 1) * 100 for before, after in pairs]
        shares = [100 * n for n in self._source + self._run if 0 < n <= 1]
        value = found["value"]
        rough = any(abs(_value(value) - move) <= 0.15 * move for move in moves)
        if rough or _matches(value, [*moves, *shares, *(100 - n for n in shares), *self._run]):
            return True, ""
        about_move = _CHANGES.search(found.string) or _COMPARES.search(found.string)
        patch = self._sources.patch
        if moves and about_move and (patch.policy.may_update_expected or patch.cause is None):
            return False, f"the value moves by {moves[0]:.2g}%, not {value}%"
        return None, ""

    def _runs(self, found: re.Match[str]) -> _Verdict | None:
        """Judge a count of runs. It is never false: the author may have made runs of their own."""
        known = self._run + self._added
        return all(_matches(number, known) for number in re.findall(_NUMBER, found[0])) or None, ""


def _value(number: str) -> float:
    return float(re.sub("[,_]", "", number))


def _numbers_in_text(text: str) -> list[float]:
    # In code and CSV a comma separates two numbers; in prose it may group one's digits.
    found = re.findall(_NUMBER, text.replace(",", " ")) + re.findall(_NUMBER, text)
    return [_value(number) for number in dict.fromkeys(found)]


def _matches(quoted: str, values: Iterable[float]) -> bool:
    """Whether one of the values equals the quoted number, to the precision of the quote."""
    exponent = int(Decimal(re.sub("[,_]", "", quoted)).as_tuple().exponent)
    slack = 0.5000001 * 10.0**exponent
    return any(abs(_value(quoted) - value) <= slack for value in values)


def _is_distinctive(number: str) -> bool:
    """Whether a number is rare enough to be evidence. Small integers turn up anywhere."""
    return _value(number) >= 10 or not _value(number).is_integer()
