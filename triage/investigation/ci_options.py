"""Choose which of CI's options to replay.

They come from a log, so only those that shape a run are allowed: none that loads code, writes
files, or selects or skips tests.
"""

import ast
import builtins
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from triage.base.git import Snapshot
from triage.ingest.logs.environment.options import PYTHON_PREFIX
from triage.ingest.logs.model import Environment, Failure
from triage.ingest.source.source_file import parse_source
from triage.ingest.source.syntax import calls_in

_WORD = r"(?!.*\.\.)\w[\w.,:+-]{0,99}"
_ALLOWED = re.compile(
    "|".join(
        (
            r"python -(?:bb?|OO?)",
            r"python -X (?:dev|utf8(?:=[01])?|warn_default_encoding|gil=[01]|no_debug_ranges)",
            r"python -X (?:int_max_str_digits|cpu_count)=\d{1,9}",
            r"-s|--runxfail|--strict(?:-markers|-config)?|--doctest-(?:modules|plus)",
            # The probe depends on these parts of pytest, or they decide which tests run.
            r"-p no:(?!(?:main|mark|runner|fixtures|python|terminal|helpconfig|skipping|unittest"
            r"|doctest)$)[\w.-]{1,60}",
            r"-o (?:xfail_strict|strict\w*|asyncio_(?:mode|default_\w+_scope)|anyio_mode|log_level"
            rf"|consider_namespace_packages|mock_use_standalone_module)={_WORD}",
            r"-o (?:doctest_optionflags=[A-Z_ ]*|addopts=|filterwarnings=)",
            r"--(?:no-?migrations|disable-socket|allow-unix-socket|benchmark-disable)",
            r"--asyncio-debug|--disable-plugin-autoload",
        )
    ),
    re.ASCII,
)
_ALLOWED_VALUES = {
    "--capture": "fd|sys|no|tee-sys",
    "--assert": "plain|rewrite",
    "--import-mode": "prepend|append|importlib",
    "--doctest-glob": r"[\w*.-]{1,40}",
    "--timeout": r"\d{1,6}(?:\.\d+)?",
    **dict.fromkeys(("--asyncio-mode", "--anyio-mode", "--log-level"), _WORD),
    **dict.fromkeys(("--hypothesis-profile", "--hypothesis-seed"), _WORD),
}
# These change only what is printed, so they are neither replayed nor worth a mention.
_COSMETIC = re.compile(
    r"python -[uBq]|-(?:v+|q+|l|r)|--(?:verbose|verbosity|quiet|tb|color|durations(?:-min)?"
    r"|showlocals|no-header|no-summary|full-trace|disable-warnings|show-capture|code-highlight)"
)
# Workers are replayed by the search for a collision, not by these options.
_XDIST = ("-n", "--numprocesses", "--dist")
# In the name of a conftest's flag, signs that it does more than shape a run.
_RISKY_NAME = re.compile(
    "update|regen|accept|bless|record|write|save|dump|store|out(?:put|dir|file)|report|xml"
    "|refresh|rebase|generate|shard|split|group|step|skip|only|select|filter|exclude|ignore"
    "|plugin|import|module|exec|script|command|cmd|token|secret|passw|key"
)
_MOST_FILTER_CHARACTERS = 300


@dataclass(frozen=True)
class ReplayedOptions:
    """CI's options, divided into those that the runs get and those that they do not."""

    options: tuple[str, ...]
    # Without their values, which may be secret.
    left_out: tuple[str, ...]
    # The part of PYTHONWARNINGS that is allowed.
    warnings: str


def replayed_options(
    environment: Environment, failure: Failure | None, main: Snapshot, file: str | None
) -> ReplayedOptions:
    """Choose which of CI's options and warning filters the tests of `file` get."""
    allow_list, options, left_out = _AllowList(main, file), [], []
    timed_out = failure is not None and failure.kind == "timeout"
    for option in environment.options:
        prefix = PYTHON_PREFIX if option.startswith(PYTHON_PREFIX) else ""
        first, *rest = shlex.split(option.removeprefix(prefix))
        name, equals, value = first.partition("=")
        name, value = prefix + name, value if equals else "".join(rest)
        allowed = allow_list.allowed(name, value)
        # Traced runs are slower than CI's, so its time limit is kept only where it was met.
        if allowed and (name != "--timeout" or timed_out):
            options.append(allowed)
        elif not _COSMETIC.fullmatch(name) and not (environment.workers and name in _XDIST):
            shown = value.partition("=")[0][:80] if name[-2:] in ("-W", "-X", "-p", "-o") else ""
            left_out.append(f"{name[:80]} {shown}".strip())
    given = filter(None, map(str.strip, environment.variables.get("PYTHONWARNINGS", "").split(",")))
    filters = {text: allow_list.allows_filter(text) for text in list(given)[:100]}
    left_out += [f"PYTHONWARNINGS={text[:80]}" for text in filters if not filters[text]]
    warnings = ",".join(text for text in filters if filters[text])
    return ReplayedOptions(tuple(options), tuple(dict.fromkeys(left_out)), warnings)


@dataclass(frozen=True)
class _AllowList:
    """Decides which options are safe to replay in one project."""

    main: Snapshot
    file: str | None

    def allowed(self, name: str, value: str) -> str | None:
        """Return the option as a run gets it, or None if it is not allowed."""
        if name == "-o" and value.startswith("filterwarnings="):
            text = value.partition("=")[2]
            return shlex.join([name, value]) if not text or self.allows_filter(text) else None
        if name.endswith(" -W") or name == "-W":
            return f"{name} {shlex.quote(value)}" if self.allows_filter(value) else None
        if not name.startswith("--"):
            is_allowed = _ALLOWED.fullmatch(f"{name} {value}".strip())
            return f"{name} {shlex.quote(value) if value else ''}".strip() if is_allowed else None
        # A word after a flag that takes no value is a folder of tests.
        if _ALLOWED.fullmatch(name) or self._own_flags.get(name) is False:
            return name
        values = _ALLOWED_VALUES.get(name) or (_WORD if name in self._own_flags else None)
        fits = values and re.fullmatch(values, value, re.ASCII)
        return shlex.quote(f"{name}={value}") if fits else None

    def allows_filter(self, text: str) -> bool:
        """Whether a warning filter is safe.

        Python imports the module of a filter's category, so the project must use that module
        anyway.
        """
        action, _, category, *_ = (part.strip() for part in f"{text}::".split(":"))
        actions = ("default", "error", "ignore", "always", "all", "module", "once")
        if not (0 < len(text) <= _MOST_FILTER_CHARACTERS and text.isprintable()):
            return False
        if not any(known.startswith(action) for known in actions):
            return False
        module, _, name = category.rpartition(".")
        if module in ("", "builtins"):
            return not name or (name.endswith("Warning") and hasattr(builtins, name))
        if not re.fullmatch(r"(?:(?!__)\w+\.)+\w*Warning", category, re.ASCII):
            return False
        package = module.partition(".")[0]
        if package == "pytest":
            return module == package
        folder = "/" + module.replace(".", "/")
        if any(f"/{package}/" in f"/{path.removesuffix('.py')}/" for path in self.main.paths):
            defining = self.main.files_with(f"class {name}(")
            if any(f"{folder}/" in f"/{path.removesuffix('.py')}/" for path in defining):
                return True
            return bool(self.main.files_with(f"from {module} import "))
        return any(self.main.files_with(f"{word} {package}") for word in ("import", "from"))

    @cached_property
    def _own_flags(self) -> dict[str, bool]:
        """The flags of the conftest files above the test, and whether each takes a value."""
        folders = PurePosixPath(self.file or "tests/_").parents
        sources = (self.main.read(str(folder / "conftest.py")) for folder in folders)
        return {flag: has_value for text in sources for flag, has_value in _flags_in(text or "")}


def _flags_in(source: str) -> Iterator[tuple[str, bool]]:
    conftest = parse_source(source)
    for call in () if conftest.error else calls_in(conftest.tree):
        if getattr(call.func, "attr", "").endswith("addoption"):
            flags = [str(given.value) for given in call.args if isinstance(given, ast.Constant)]
            named = {each.arg: ast.unparse(each.value).strip("'") for each in call.keywords}
            if not _RISKY_NAME.search(" ".join([*flags, named.get("dest", "")]).lower()):
                has_value = named.get("action", "store") in ("store", "append", "extend")
                yield from ((flag, has_value) for flag in flags if re.fullmatch(r"--[\w-]+", flag))
