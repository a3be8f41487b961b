"""Check cited files, lines and commits, and the precedents that are said to be there."""

import ast
import re
from collections.abc import Iterator

from triage.analysis.gate.static.words.project_text import ProjectText
from triage.analysis.gate.static.words.sentences import Claim, Sentence
from triage.base.devices import ACCELERATORS
from triage.ingest.source.syntax import last_line, line_range

_SOURCE = "py|pyi|c|cc|cpp|cu|cuh|h|hpp|mm|sh|cmake"
PATH = re.compile(
    rf"(?<![\w/.~$*{{}}>-])(?P<path>(?:[\w.-]+/)*[\w-][\w.-]*\.(?P<ending>{_SOURCE}"
    r"|md|rst|txt|csv|n?d?jsonl?|ya?ml|toml|ini|cfg))(?![\w/(*-]|\.\w)"
    r"(?:`?(?::L?|#L|,? \(?lines? )(?P<line>\d{1,7})(?:-L?(?P<last>\d{1,7}))?)?"
)
PRECEDENT = re.compile(
    r"\b(same|as in|as [\w ./:`()-]{1,60} (does|do|did)|as (is )?(done|used) (in|for|on|by)|like"
    r"|mirror\w*|match(es|ing)|follow(s|ing)|precedent|consistent with|copied|borrowed|already"
    r"|similar\w*|in line with|modell?ed)\b",
    re.IGNORECASE,
)
_REFERS_TO = re.compile(r"\b(see|cf|per|from|in|by|at)\.? (also )?`?$", re.IGNORECASE)
_LINE_FIRST = re.compile(r"\blines? (\d{1,7})(?:-\d+)? (?:of|in) `?$")
_COMMIT = re.compile(
    r"\b(commit|revision|since|reverts?|in|by|after|before|at|see) `?"
    r"(?P<sha>(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,40})\b(?![-./]\w)",
    re.IGNORECASE,
)
_OTHER_HISTORY = re.compile(r"(?i)upstream|pytorch|numpy|this (PR|branch|series)")
# How prose names a platform or a technique, and how code that deals with it does.
_PLATFORMS = {
    **{row.prose_pattern: row.code_words for row in ACCELERATORS.values()},
    "Windows": ("windows", "win32"),
    "macOS": ("macos", "darwin"),
    "aarch64|ARM": ("aarch64", "arm64"),
}
_TECHNIQUES = {
    r"clean[- ]?up|restor|tear[- ]?down": r"clean|teardown|finally|patch|restor|yield|\.pop\(|del "
    r"|reset|with ",
    r"toleran|\b[ar]?tol\b": r"tol|delta|places|decimal|approx|precision|close|almost|margin",
    r"\bseed": r"seed|rng|generator|randomstate|random\(\d",
    r"\bskip": r"skip|xfail|expectedfail",
    r"\bcach": r"cache",
    r"\bretr(y|ie)": r"retr|flaky|rerun|attempt",
}
# How far a cited line may be from what it is cited for.
_NEAR = 12


def cited_places(sources: ProjectText, sentence: Sentence) -> Iterator[Claim]:
    """Yield a claim for each file, line, precedent and commit that a sentence cites."""
    cited = list(PATH.finditer(sentence.text))
    for found in cited:
        paths = sources.matching(found["path"])
        if not paths:
            yield _missing(sources, sentence, found)
            continue
        regions = [region for path in paths for region in regions_of(sources, path, found)]
        if not regions:
            length = max(len(lines) for lines in sources.versions(paths[0]))
            yield Claim(sentence, found[0], False, f"{paths[0]} has only {length} lines")
        elif why := _lacking(sentence, regions) if len(cited) == 1 else None:
            yield Claim(sentence, found[0], False, f"{found[0].replace('`', '')} {why}")
        else:
            yield Claim(sentence, found[0], True)
    if not cited:
        yield from _precedents_without_path(sources, sentence)
    yield from _commits(sources, sentence)


def without_paths(sentence: Sentence) -> str:
    """Return the sentence with its paths blanked out, so that no position moves."""
    return PATH.sub(lambda found: " " * len(found[0]), sentence.text)


def _missing(sources: ProjectText, sentence: Sentence, found: re.Match[str]) -> Claim:
    """Judge a cited path that the repository lacks. It may be generated, or a library's."""
    path = found["path"]
    top, slash, _ = path.partition("/")
    if sources.mentions(path.rpartition("/")[2]) and not found["line"]:
        # A file that the code makes as it runs.
        return Claim(sentence, path, True)
    pointed = _REFERS_TO.search(sentence.text, 0, found.start()) or PRECEDENT.search(sentence.text)
    is_source = re.fullmatch(_SOURCE, found["ending"])
    ours = top in sources.top_folders if slash else path.startswith("test_")
    claimed = ours or found["line"] or (pointed and (is_source or slash))
    is_external = sources.speaks_of_library(sentence) or (slash and sources.is_library(top))
    if is_external or not claimed or (sentence.is_example(found.start()) and not found["line"]):
        return Claim(sentence, path, None)
    return Claim(sentence, path, False, f"there is no {path} before or after the patch")


def regions_of(sources: ProjectText, path: str, found: re.Match[str]) -> list[str]:
    """Return the text that a citation can mean, in each version of the file that has the line."""
    first = _LINE_FIRST.search(found.string, 0, found.start())
    line = int(found["line"] or (first[1] if first else 0))
    if not line:
        return ["\n".join(lines) for lines in sources.versions(path)]
    last, regions = max(line, int(found["last"] or 0)), []
    projects = (sources.patch.old, sources.patch.new)
    for project, lines in zip(projects, sources.versions(path), strict=False):
        if last <= len(lines):
            defined = (each.node for each in project.module(path).definitions.values())
            around = [node for node in defined if line in line_range(node)]
            functions = [node for node in around if not isinstance(node, ast.ClassDef)]
            start = min([line - _NEAR, *(node.lineno - 3 for node in functions)])
            end = max([last + _NEAR, *(last_line(node) for node in functions)])
            names = [node.name for node in around]
            regions.append("\n".join([*lines[max(start, 0) : end], *names]))
    return regions


def _platforms(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    for names, spellings in _PLATFORMS.items():
        if found := re.search(rf"(?i)\b({names})\b", text):
            yield found[0], spellings


def _lacking(sentence: Sentence, regions: list[str]) -> str | None:
    """Say what a cited precedent lacks: the platform or technique that the sentence names."""
    cue = PRECEDENT.search(sentence.text)
    if not cue:
        return None
    prose, code = PATH.sub(" ", sentence.text), "\n".join(regions).lower()
    paths = " ".join(found["path"] for found in PATH.finditer(sentence.text)).lower()
    for name, spellings in _platforms(_precedent_part(sentence)):
        if not any(spelling in code + paths for spelling in spellings):
            return f"says nothing of {name}"
    named = [
        (found[0], shown)
        for said, shown in _TECHNIQUES.items()
        if (found := re.search(rf"(?i)({said})\w*", prose))
    ]
    if named and not any(re.search(shown, code) for _, shown in named):
        return f'shows nothing of the kind ("{named[0][0]}")'
    return None


def _precedent_part(sentence: Sentence) -> str:
    """Return the clause that names the precedent, and not the platform that is being fixed."""
    clauses = re.split(r"[,;]| so | because ", PATH.sub(" ", sentence.text))
    for clause in clauses:
        if cue := PRECEDENT.search(clause):
            return clause if cue[0].lower() in ("already", "precedent") else clause[cue.start() :]
    return ""


def _precedents_without_path(sources: ProjectText, sentence: Sentence) -> Iterator[Claim]:
    """Check claims like "as ROCm does", which need at least some code that deals with ROCm."""
    part = _precedent_part(sentence)
    about_code = any(re.search(said, sentence.text, re.IGNORECASE) for said in _TECHNIQUES)
    if not (about_code or re.search(r"\b(does|do|did|precedent|uses?)\b", part)):
        return
    for name, spellings in _platforms(part):
        pointed = re.search(
            rf"(?i)\b(as|like|the|for|on|with|\w+(ing|s)) {name}|{name}('s)? \w", part
        )
        usual, *others = spellings
        mentioned = sources.contains(usual, any_case=True) or any(map(sources.mentions, others))
        if mentioned or not pointed or sources.speaks_of_library(sentence):
            yield Claim(sentence, f"the {name} precedent", None)
        else:
            yield Claim(sentence, name, False, f"nothing in the repository deals with {name}")


def _commits(sources: ProjectText, sentence: Sentence) -> Iterator[Claim]:
    repository = sources.patch.case.scratch.source
    for found in _COMMIT.finditer(sentence.text):
        sha = found["sha"]
        if repository.resolve(sha):
            yield Claim(sentence, sha, True)
            continue
        # A pull request's own commits, and those that a shallow clone lacks, are not here.
        shallow = repository.git("rev-parse", "--is-shallow-repository").strip() == "true"
        is_external = _OTHER_HISTORY.search(sentence.text)
        is_example = sentence.is_example(found.start())
        unknown = shallow or is_external or is_example or sources.mentions(sha)
        yield Claim(sentence, sha, None if unknown else False, f"there is no commit {sha}")
