"""Generate arguments near those of a recorded call.

They keep what the function may rely on: types, signs, sorted order, distinct elements, equal
lengths and the order of bounds. None is made zero or empty.
"""

from __future__ import annotations

import copy
import enum
import itertools
import re
import reprlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .. import arrays

MOST_DEPTH = 3
MOST_MEMBERS = 6
# None of these makes a tie, which two right ways of rounding may break differently.
_FACTORS = (1.0137, 0.9871, 1.0931, 0.9173, 1.2347, 0.7919, 1.4831, 0.6113, 1.9373, 0.3719)
_LOWER = re.compile(r"(^|_)(lo|low|lower|min|minimum|start|begin|first|left)($|_)")
_UPPER = re.compile(r"(^|_)(hi|high|upper|max|maximum|stop|end|last|right)($|_)")
_TOKEN = re.compile(r"[A-Za-z]+|[0-9]{1,18}|\s+")


class Hints(NamedTuple):
    """Facts from the product's source that guide which values are tried."""

    # Integers of the source and the call, around whose multiples results tend to change.
    steps: list[int]
    # A number within one of these, such as a month, may not be valid above it.
    moduli: list[int]
    # Strings that the source spells out, such as modes, have no valid neighbours.
    words: list[str]
    # Code that sorts does not rely on sorted input.
    sorts: bool = False


# What was varied, or "" where code may fairly treat its value apart; and the new value.
Varied = Iterator["tuple[str, Any]"]


def interleaved(*sources: Iterator[Any]) -> Iterator[Any]:
    """Yield one item of each source in turn, until all are exhausted."""
    missing = object()
    rounds = itertools.zip_longest(*sources, fillvalue=missing)
    return (item for items in rounds for item in items if item is not missing)


def _integers(value: int, hints: Hints, is_setting: bool) -> list[int]:
    size = abs(value)
    if is_setting and size >= 4 and size & (size - 1) == 0:
        sizes = [size * 2, size // 2, size * 4, size // 4]
    else:
        sizes = [size + change for change in (-1, 1, -2, 2, -3, 3)]
        for step in hints.steps:
            below = size - size % step
            sizes += [size + step, size - step, below, below + 1, below + step, below + step - 1]
        sizes += [size * 2, size // 2, size * 2 + 1, size // 3, size + 5, size - 7, size + 11]
    most = min((m for m in hints.moduli if size <= m), default=4 * size + 16)
    sign = -1 if value < 0 else 1
    return [sign * n for n in dict.fromkeys(sizes) if 0 < n <= most and n != size]


def _floats(value: float) -> list[float]:
    found = [float(f"{(value or 0.25) * factor:.7g}") for factor in _FACTORS]
    return [x for x in found if abs(x) < 1 or abs(value) > 1]


def _shifted(word: str) -> str:
    """Replace each letter with the next one."""
    return re.sub("[A-Za-z]", lambda m: chr(ord(m[0]) + (-25 if m[0] in "zZ" else 1)), word)


def _other_tokens(token: str) -> list[str]:
    if token.isspace():
        return [token + token[-1], token[:-1] or token]
    if token.isdigit():
        numbers = (int(token) + change for change in (-1, 1, -2, 2))
        return [str(n).zfill(len(token) * token.startswith("0")) for n in numbers if n > 0]
    recased = token.capitalize() if token.islower() else token.lower()
    return [_shifted(token), token + token[-1], token[:-1] or token, recased]


def _strings(text: str) -> list[str]:
    def replacing(match: re.Match[str]) -> Iterator[str]:
        return (
            text[: match.start()] + new + text[match.end() :] for new in _other_tokens(match[0])
        )

    tokens = list(_TOKEN.finditer(text))
    words = [token for token in tokens if not token[0].isspace()]
    found = []
    if len(words) > 1:
        start, end = words[-2].end(), words[-1].end()
        found += [text[:end] + text[start:], text[:start] + text[end:]]
    found += interleaved(*(replacing(tokens[index]) for index in _some(len(tokens))))
    return [other for other in dict.fromkeys(found) if other != text]


def _some(length: int) -> list[int]:
    """Return a few positions at the start and at the end."""
    return sorted({*range(length)[: MOST_MEMBERS - 2], *range(length)[-2:]})


def _selections(length: int) -> list[list[int]]:
    """Return lists of positions that make a sequence shorter or longer."""
    whole = list(range(length))
    longer = [whole + whole[-1:], whole + whole[:2], whole + whole[:3], whole * 2]
    found = [whole[:-1], longer[0], whole[1:], longer[1], whole[:-2], whole[: length // 2], *longer]
    return [list(each) for each in dict.fromkeys(map(tuple, found)) if each]


def _as_ordered(original: Any, items: list[Any], hints: Hints) -> list[Any]:
    with suppress(TypeError, ValueError, RuntimeError):
        if not hints.sorts and len(original) > 2 and list(original) == sorted(original):
            return sorted(items)
    return items


def _repeats(items: Any) -> bool:
    return len(set(map(repr, items))) < len(items)


def _resized(items: Any, positions: list[int], hints: Hints) -> Any:
    if arrays.is_array(items):
        return arrays.taken(items, 0, sorted(positions))
    found: list[Any] = []
    for position in positions:
        options = (value for _, value in near(items[position], "", hints, 1))
        known = set() if _repeats(items) else set(map(repr, found))
        new = (o for o in itertools.chain([items[position]], options) if repr(o) not in known)
        found += map(copy.deepcopy, itertools.islice(new, 1))
    return _as_ordered(items, found, hints)


def _in_sequence(items: Any, name: str, hints: Hints, depth: int) -> Varied:
    def at(index: int) -> Varied:
        for subject, new in near(items[index], f"{name}[{index}]", hints, depth + 1):
            changed = [*items[:index], new, *items[index + 1 :]]
            if isinstance(items, tuple):
                yield subject, getattr(items, "_make", type(items))(changed)
            elif _repeats(items) or not _repeats(changed):
                yield (
                    f"{name}={reprlib.repr(items)}" * (len(items) > 1),
                    _as_ordered(items, changed, hints),
                )

    if isinstance(items, list) and len(items) > 1:
        for reordered in (items[::-1], items[1:] + items[:1]):
            if _as_ordered(items, reordered, hints) is reordered:
                yield "", reordered
    yield from interleaved(*map(at, _some(len(items))))


def _in_members(value: Any, name: str, hints: Hints, depth: int) -> Varied:
    """Vary the values of a dictionary, or the public attributes of an object."""
    is_dict = isinstance(value, dict)
    members = value if is_dict else {k: v for k, v in vars(value).items() if k[0] != "_"}

    def at(key: Any) -> Varied:
        place = f"{name}[{key!r}]" if is_dict else f"{name}.{key}"
        for subject, new in near(members[key], place, hints, depth + 1):
            duplicate = copy.copy(value)
            (duplicate if is_dict else vars(duplicate))[key] = new
            if _keeps_bounds(members, {**members, key: new}):
                yield subject, duplicate

    # Keys that the source spells out are fields, which the function may need.
    keys = [key for key in members if is_dict and isinstance(key, str) and key not in hints.words]
    for key in keys[-1:]:
        longer, shorter = copy.copy(value), copy.copy(value)
        longer[_shifted(key) + "s"] = copy.deepcopy(shorter.pop(key))
        yield from (("", duplicate) for duplicate in (longer, shorter) if duplicate)
    yield from interleaved(*map(at, list(members)[:MOST_MEMBERS]))


def _in_array(array: Any, name: str) -> Varied:
    if "float" in arrays.dtype_of(array):
        for factor in _FACTORS[1::2]:
            yield "", array * factor
    if array.ndim > 1:
        yield "", arrays.taken(array, 0, list(range(len(array)))[::-1])
    for axis in range(1, array.ndim):
        subject = f"{name}.shape[{axis}]={array.shape[axis]}" * (array.shape[axis] > 4)
        for positions in _selections(array.shape[axis]):
            yield subject, arrays.taken(array, axis, positions)


def _scalars(value: Any, hints: Hints, is_setting: bool) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return _integers(value, hints, is_setting)
    if isinstance(value, float):
        return _floats(value)
    if isinstance(value, bytes):
        return [text.encode("latin-1") for text in _strings(value.decode("latin-1"))]
    return [] if value in hints.words else _strings(value)


def near(value: Any, name: str, hints: Hints, depth: int = 0, is_setting: bool = False) -> Varied:
    """Yield values near one argument, each with a description of what was varied."""
    if depth > MOST_DEPTH or isinstance(value, (enum.Enum, type)):
        return
    if isinstance(value, (int, float, str, bytes)):
        is_number = isinstance(value, (int, float))
        ordinary = abs(value) > 2 if is_number else len(value.split()) > 1  # type: ignore
        for other in _scalars(value, hints, is_setting):
            yield f"{name}={reprlib.repr(value)}" * ordinary, other
    elif arrays.is_array(value):
        yield from _in_array(value, name)
    elif isinstance(value, (list, tuple)):
        yield from _in_sequence(value, name, hints, depth)
    elif isinstance(value, (set, frozenset)):
        for _, items in _in_sequence(sorted(value, key=repr), name, hints, depth):
            yield "", type(value)(items)
    elif isinstance(value, dict) or (hasattr(value, "__dict__") and not callable(value)):
        yield from _in_members(value, name, hints, depth)


def _keeps_bounds(old: dict[Any, Any], new: dict[Any, Any]) -> bool:
    numbers = [name for name, value in old.items() if isinstance(value, (int, float))]
    lower, upper = ([n for n in numbers if side.search(str(n))] for side in (_LOWER, _UPPER))
    return all(new[a] <= new[b] or old[a] > old[b] for a in lower for b in upper)


def _renamed(value: Any, old: str) -> Any:
    """Return the value with a key renamed wherever it occurs."""
    if type(value) is dict:
        return {_renamed(key, old): _renamed(item, old) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(_renamed(item, old) for item in value)
    return _shifted(old) if isinstance(value, str) and value == old else value


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list) or (arrays.is_array(value) and value.ndim) else 0


def nearby_calls(given: dict[str, Any], defaults: dict[str, Any], hints: Hints) -> Varied:
    """Yield the same arguments in the same order, each time with one thing varied."""
    every = {**given, **defaults}
    numbers = [value for value in every.values() if type(value) is int and value > 2]
    hints = hints._replace(steps=list(dict.fromkeys([*numbers, *hints.steps])))
    first = next((name for name in every if name not in ("self", "cls")), None)

    def of(name: str) -> Varied:
        is_setting = name != first or name in defaults
        for subject, new in near(every[name], name, hints, is_setting=is_setting):
            if _keeps_bounds(every, {**every, name: new}):
                yield subject * (name in given), {**given, name: new}

    def of_length(length: int) -> Varied:
        names = [name for name, value in given.items() if _length(value) == length]
        for positions in _selections(length):
            resized = {name: _resized(given[name], positions, hints) for name in names}
            if len(set(map(len, resized.values()))) == 1:
                yield f"len({names[0]})={length}" * (length > 2), {**given, **resized}

    lengths = sorted(set(map(_length, given.values())) - {0})
    keys = [key for value in given.values() if type(value) is dict for key in value]
    names = [key for key in dict.fromkeys(keys) if isinstance(key, str) and key not in hints.words]
    renamed = (("", {k: _renamed(v, old) for k, v in given.items()}) for old in names)
    return interleaved(*map(of, every), *map(of_length, lengths), renamed)
