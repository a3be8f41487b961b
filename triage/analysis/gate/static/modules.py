"""The Python files of one version of a project, and what their names refer to."""

import ast
from collections import defaultdict
from functools import cached_property
from pathlib import PurePosixPath

from triage.base.git import Snapshot
from triage.ingest.source.source_file import Definition, SourceFile


class ModuleIndex:
    def __init__(self, snapshot: Snapshot, import_paths: tuple[str, ...] = ()) -> None:
        self.snapshot = snapshot
        self._roots = ("", *import_paths, "src", "lib", "python")
        self._modules: dict[str, SourceFile] = {}
        self._files: dict[tuple[str, str], list[tuple[str, str]]] = {}
        self._defining: dict[str, list[str]] = {}

    def module(self, path: str) -> SourceFile:
        """An empty module where there is no such Python file."""
        if path not in self._modules:
            source = self.snapshot.read(path) if path.endswith(".py") else None
            self._modules[path] = module = SourceFile(path, source or "", exact=True)
            # Tracing splices expressions into one another, and each must still know its file.
            for node in ast.walk(module.tree):
                vars(node)["source_file"] = module
        return self._modules[path]

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in sorted(self.snapshot.paths):
            paths[path.rpartition("/")[2]].append(path)
        return dict(paths)

    def defining(self, function: str) -> list[str]:
        """The files that define a function or a method of this name."""
        if function not in self._defining:
            self._defining[function] = self.snapshot.files_with(f"def {function}(")
        return self._defining[function]

    def files_of(self, dotted: str, importer: str) -> list[tuple[str, str]]:
        """The files that importing a name runs, outermost first, each with the rest of the name."""
        if (dotted, importer) not in self._files:
            folders = map(str, PurePosixPath(importer).parents)
            found = (self._under(tree, dotted.split(".")) for tree in (*self._roots, *folders))
            self._files[dotted, importer] = next(filter(None, found), [])
        return self._files[dotted, importer]

    def _under(self, tree: str, parts: list[str]) -> list[tuple[str, str]]:
        prefix = "" if tree in ("", ".") else f"{tree.rstrip('/')}/"
        return [
            (path, ".".join(parts[length:]))
            for length in range(1, len(parts) + 1)
            for ending in (".py", "/__init__.py")
            if (path := prefix + "/".join(parts[:length]) + ending) in self.snapshot.paths
        ]

    def file_of(self, dotted: str, importer: str) -> str | None:
        found = self.files_of(dotted, importer)
        return found[-1][0] if found else None

    def find(self, dotted: str, start: SourceFile, hops: int = 4) -> Definition | ast.expr | None:
        """What a name, written out in full or defined in `start`, stands for."""
        if own := start.definitions.get(dotted) or start.constants.get(dotted):
            return own
        starred = [f"{base}.{dotted}" for key, base in start.imports.items() if key[0] == "*"]
        for name in (dotted, *starred) if hops else ():
            for path, rest in self.files_of(name, start.path)[-1:]:
                module, (head, dot, tail) = self.module(path), rest.partition(".")
                if rest not in module.definitions and rest not in module.constants:
                    rest = module.imports.get(head, head) + dot + tail
                if rest and (found := self.find(rest, module, hops - 1)):
                    return found
        return None

    def lineage(self, owner: Definition | None, depth: int = 6) -> list[Definition]:
        """A class, then those of its ancestors that the project defines."""
        if not (owner and depth and isinstance(owner.node, ast.ClassDef)):
            return []
        bases = [self.find(full_name(base), owner.module) for base in owner.node.bases]
        known = [base for base in bases if isinstance(base, Definition) and base is not owner]
        return [owner, *(older for base in known for older in self.lineage(base, depth - 1))]


def home(node: ast.AST) -> SourceFile | None:
    found: SourceFile | None = vars(node).get("source_file")
    return found


def full_name(node: ast.AST) -> str:
    """`numpy.random.seed` for `np.random.seed(0)`; empty for what is not a dotted name."""
    if isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return f"{full_name(node.value)}.{node.attr}"
    if not isinstance(node, ast.Name):
        return ""
    module = home(node)
    return module.imports.get(node.id, node.id) if module else node.id
