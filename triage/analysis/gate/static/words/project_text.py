"""What the project holds, before and after a patch. The patch's own comments vouch for nothing."""

import re
import sys
from functools import cached_property

from triage.analysis.gate.static.parsed_patch import ParsedPatch, git_lines
from triage.analysis.gate.static.words.sentences import Sentence, comments_in
from triage.base import file_roles

# Folders and names of projects that comments in PyTorch's world point into.
_WELL_KNOWN = {"torch", "pytorch", "aten", "c10", "numpy", "scipy", "triton", "pytest", "_pytest"}
_WELL_KNOWN |= {"cpython", "lib", "objects", "modules", "python", "site-packages", "unittest"}
_WELL_KNOWN |= {"inductor", "_inductor", "dynamo", "_dynamo", "expecttest"}
_NAMES_LIBRARY = re.compile(
    r"\b(PyTorch|NumPy|SciPy|Triton|pytest|CPython|Python|unittest|Inductor|Dynamo|torch)"
    r"(?:'s|’s| does| itself| own| repo)|\b(standard library|stdlib)\b",  # noqa: RUF001
    re.IGNORECASE,
)


class Sources:
    def __init__(self, change: ParsedPatch) -> None:
        self.change = change
        self._paths = change.old.snapshot.paths | change.new.snapshot.paths
        self._nearby_paths = dict.fromkeys([*(f.path for f in change.files), change.test_file])
        self._holding: dict[tuple[str, bool], list[str]] = {}

    def matching(self, cited: str) -> list[str]:
        """A path may be cited by its last parts."""
        cited = re.sub(r"^(\.\.?/)+", "", cited)
        name = cited.rpartition("/")[2]
        named = {*self.change.old.by_name.get(name, ()), *self.change.new.by_name.get(name, ())}
        return [cited] if cited in named else sorted(p for p in named if p.endswith(f"/{cited}"))

    def has_folder(self, name: str) -> bool:
        return name in self._top_folders

    @cached_property
    def _top_folders(self) -> set[str]:
        return {path.partition("/")[0] for path in self._paths if "/" in path}

    def versions(self, path: str) -> list[list[str]]:
        """A file's lines before the patch and, without the comments that it adds, after."""
        before = git_lines(self.change.old.snapshot.read(path))
        return [before, self._after[path]] if path in self._after else [before]

    @cached_property
    def _after(self) -> dict[str, list[str]]:
        found = {}
        for file in self.change.files:
            lines = git_lines(file.new)
            comments = comments_in(self.change.new.module(file.path))
            for number in file.added:
                line = lines[number - 1]
                if file_roles.is_python(file.path):
                    lines[number - 1] = line.replace(comments.get(number, ""), "")
                else:
                    prose = file_roles.is_prose(file.path)
                    lines[number - 1] = "" if prose else re.split(r"# |//|/\*", line)[0]
            found[file.path] = lines
        return found

    @cached_property
    def added_code(self) -> str:
        return "\n".join(self._after[f.path][n - 1] for f in self.change.files for n in f.added)

    @cached_property
    def removed_code(self) -> str:
        return "\n".join(line for file in self.change.files for line in file.removed.values())

    @cached_property
    def nearby_code(self) -> str:
        """The changed files and the test's, in both versions."""
        return "\n".join(
            line for path in self._nearby_paths for lines in self.versions(path) for line in lines
        )

    def files_with(self, words: str, any_case: bool = False) -> list[str]:
        if (words, any_case) not in self._holding:
            old = self.change.old.snapshot
            options = "-lzIFi" if any_case else "-lzIFw"
            found = old.repository.git("grep", options, "-e", words, old.commit, allowed=(0, 1))
            paths = [entry.partition(":")[2] for entry in found.split("\0") if entry]
            pattern = re.compile(re.escape(words), re.IGNORECASE) if any_case else whole(words)
            paths += [p for p, lines in self._after.items() if pattern.search("\n".join(lines))]
            self._holding[words, any_case] = paths
        return self._holding[words, any_case]

    def mentions(self, words: str) -> bool:
        return bool(whole(words).search(self.nearby_code) or self.files_with(words))

    @cached_property
    def libraries(self) -> list[str]:
        """What the changed files and the test import from outside the project."""
        trees = (self.change.old, self.change.new)
        return sorted(
            {
                name.partition(".")[0]
                for path in self._nearby_paths
                for tree in trees
                for name in tree.module(path).imports.values()
                if name and not tree.file_of(name, path)
            }
        )

    def is_library(self, name: str) -> bool:
        known = name.lower() in _WELL_KNOWN or name in sys.stdlib_module_names
        return not self.has_folder(name) and name != "test" and (known or name in self.libraries)

    def speaks_of_library(self, sentence: Sentence) -> bool:
        found = _NAMES_LIBRARY.search(sentence.text)
        in_pytorch = found and re.match("(py)?torch|induc|dyn", found[0].lower())
        return bool(found) and not (in_pytorch and self.has_folder("torch"))


def whole(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(words)}(?!\w)")
