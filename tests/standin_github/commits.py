"""Make commits in a bare repository, as other people and bots would have pushed them."""

import textwrap

from tests.standin_github.basics import iso
from triage.base.git import Repository


def written(repo, tip, files, edits, message, by, amend=False):
    """`tip` with whole files (dedented, or None to delete) and (path, old, new) edits."""
    index = _index(repo, tip, by)
    texts = {p: t and textwrap.dedent(t).lstrip("\n") for p, t in (files or {}).items()}
    for path, old, new in edits:
        text = texts.get(path) or repo.git.at(tip).read(path)
        assert text.count(old) == 1, f"{path} holds {old!r} {text.count(old)} times"
        texts[path] = text.replace(old, new)
    entries = [
        f"0 {'0' * 40}\t{path}\n"
        if text is None
        else f"100644 {index.git('hash-object', '-w', '--stdin', stdin=text).strip()}\t{path}\n"
        for path, text in texts.items()
    ]
    index.git("update-index", "--index-info", stdin="".join(entries))
    parents = index.git("rev-parse", f"{tip}^@").split() if amend else [tip] * bool(tip)
    return _commit(index, parents, message)


def replayed(repo, tip, old, new, message, by):
    """`tip` with the changes from `old` to `new`."""
    index = _index(repo, tip, by)
    diff = index.git("diff-tree", "--patch", "--binary", old, new)
    index.git("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=diff)
    return _commit(index, [tip], message)


def _index(repo, tip, by):
    person = {"NAME": by, "EMAIL": f"{by}@example.com", "DATE": iso(repo.hub.clock.now())}
    variables = {f"GIT_{r}_{k}": v for r in ("AUTHOR", "COMMITTER") for k, v in person.items()}
    index = Repository(repo.path, variables | {"GIT_INDEX_FILE": str(repo.path / "scratch-index")})
    index.git("read-tree", tip or "--empty")
    return index


def _commit(index, parents, message):
    tree = index.git("write-tree").strip()
    options = [word for parent in parents for word in ("-p", parent)]
    text = f"{message.strip()}\n"
    return index.git("commit-tree", "--no-gpg-sign", *options, tree, stdin=text).strip()
