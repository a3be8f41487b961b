from textwrap import dedent, indent

import pytest

from triage.ingest.source.skips import lift, skips_citing, skips_in

URL = "https://github.com/acme/widgets/issues/4242"
TEST = "def test_a(self):\n    check()\n"


def found(source):
    return skips_in(source, "t.py", "acme/widgets", 4242)


def lifted(source):
    assert found(source)
    return lift(source, found(source))


@pytest.mark.parametrize(
    "decorator",
    [
        f'@unittest.skip("{URL}")',
        f'@unittest.skipIf(\n    IS_LINUX,\n    "{URL}#issuecomment-1",\n)',
        f'@skipIfRocm(msg="{URL}")',
        '@skipIfXpu(msg="https://github.com/acme/widgets/"\n    "issues/4242")',
        '@pytest.mark.xfail(reason="see Acme/Widgets#4242.")',
        '@pytest.mark.skipif(True, reason=f"{NAME}: #4242")',
        f'@known_bug("{URL}")',
        f'@decorateIf(unittest.skip("{URL}"), lambda params: params["n"] == 1)',
        f"@unittest.expectedFailure  # {URL}",
        f"# Hangs now and then:\n# {URL}\n@skipIfRocm",
        f'# {URL}\n@unittest.skipIf(IS_MACOS, "flaky")',
    ],
)
def test_lifts_a_decorator(decorator):
    source = f"class Suite:\n{indent(f'@other{chr(10)}{decorator}{chr(10)}{TEST}', '    ')}"
    assert [skip.target for skip in found(source)] == ["Suite.test_a"]
    assert lifted(source) == "class Suite:\n" + indent("@other\n" + TEST, "    ")


@pytest.mark.parametrize(
    "above",
    [
        f'@unittest.skip("{URL}1")',
        '@unittest.skip("https://github.com/acme/gadgets/issues/4242")',
        '@unittest.skip("https://github.com/not-acme/widgets/issues/4242")',
        '@unittest.skip("acme/gadgets#4242, #42421 and #14242")',
        f"# {URL}",
        f"# Regression test for {URL}\n@skipIfRocm",
        f'# {URL}\n@unittest.skipIf(not HAS_GPU, "needs a GPU")',
        f"# {URL}\n@skipIfNoLapack",
        f'# {URL}\n@unittest.skip("#77")',
        f"@config.patch(threads=1)  # {URL}",
        f'@pytest.mark.issue("{URL}")',
        f'@parametrize("link", ["{URL}"])',
    ],
)
def test_is_no_skip_for_this_issue(above):
    assert found(f"{above}\n{TEST}") == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("self.skipTest(R)\n\ncheck()", "check()"),
        ("a()\nif ROCM:\n    raise unittest.SkipTest(R)\nb()", "a()\nb()"),
        ("if ROCM:\n    if old:\n        pytest.skip(R)\n        return\nb()", "b()"),
        ("if ROCM: pytest.xfail(R)\nb()", "b()"),
        ("if ROCM:\n    a()\n    self.skipTest(R)\nb()", "if ROCM:\n    a()\nb()"),
        ("if A:\n    a()\nelif ROCM:\n    self.skipTest(R)", "if A:\n    a()"),
        ("if ROCM:\n    self.skipTest(R)\nelif A:\n    a()", "if A:\n    a()"),
        ("if ROCM:\n    self.skipTest(R)\nelse:\n    # why\n    a()\n    b()", "# why\na()\nb()"),
        ("if CUDA:\n    a('''\n    x''')\nelse:\n    self.skipTest(R)", "a('''\n    x''')"),
        (
            "if A:\n    a()\nelif ROCM:\n    self.skipTest(R)\nelse:\n    b()",
            "if A:\n    a()\nelse:\n    b()",
        ),
        (
            "try:\n    a()\nexcept OSError:\n    self.skipTest(R)",
            "try:\n    a()\nexcept OSError:\n    raise",
        ),
    ],
)
def test_lifts_a_statement_so_that_the_test_runs(before, after):
    def in_test(body):
        return "def test_a(self):\n" + indent(body.replace("(R)", f"({URL!r})"), "    ") + "\n"

    assert lifted(in_test(before)) == in_test(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[1, pytest.param(2, marks=M)]", "[1, pytest.param(2)]"),
        ("[pytest.param(2, marks=[M], id='é')]", "[pytest.param(2, id='é')]"),
        ("[pytest.param('é', marks=[slow, M])]", "[pytest.param('é', marks=[slow])]"),
        ("[subtest(2, decorators=(M, slow))]", "[subtest(2, decorators=(slow,))]"),
        ("[subtest(2, decorators=(slow, M))]", "[subtest(2, decorators=(slow,))]"),
        ("[subtest(2, decorators=(M,))]", "[subtest(2, decorators=())]"),
    ],
)
def test_lifts_the_mark_of_one_parameter(before, after):
    before = before.replace("M", f"pytest.mark.skip(reason={URL!r})")
    assert lifted(f"@parametrize('n', {before})\n{TEST}") == f"@parametrize('n', {after})\n{TEST}"


def test_lifts_entries_from_tables():
    source = dedent(f"""\
        op_db = [
            OpInfo(
                "add",
                skips=(
                    # {URL}
                    DecorateInfo(unittest.skip("Skipped!"), "TestCommon", "test_out"),
                    DecorateInfo(unittest.skip("Skipped!"), "TestCommon", "test_dtypes"),
                    DecorateInfo(
                        unittest.skip("{URL}"), "TestMath", "test_neg",
                    ),
                    # {URL}
                    DecorateInfo(toleranceOverride(loose), "TestMath", "test_conj"),
                ),
            ),
        ]
        failures = {{
            "test_b": TestFailure(("cpu",), is_skip=True),  # {URL}
        }}
        """)
    assert [skip.target for skip in found(source)] == [
        "TestCommon.test_out",
        "TestMath.test_neg",
        None,
    ]
    lines = source.splitlines(keepends=True)
    assert lifted(source) == "".join(lines[:4] + lines[6:7] + lines[10:16] + lines[17:])


def test_follows_a_constant_and_a_whole_modules_mark():
    assert lifted(f'WHY = "{URL}"\n@skip(WHY)\n{TEST}') == f'WHY = "{URL}"\n{TEST}'
    module = f'import pytest\n\npytestmark = pytest.mark.skip("{URL}")\n\n\n{TEST}'
    assert lifted(module) == TEST


IMPORTING = dedent(f"""\
    import os
    import sys
    import unittest

    from common import (
        IS_LINUX,
        run_tests,
    )
    from marks import skipIfRocm, slow
    from plugins import skipIfXpu  # noqa: F401


    @skipIfXpu("{URL}")
    class Suite(unittest.TestCase):
        @slow
        @skipIfRocm(msg="{URL}")
        @unittest.skipIf(IS_LINUX or sys.maxsize < 9, "{URL}")
        def test_a(self):  # café
            run_tests()
    """)
TIDIED = dedent("""\
    import os
    import unittest

    from common import (
        run_tests,
    )
    from marks import slow
    from plugins import skipIfXpu  # noqa: F401


    class Suite(unittest.TestCase):
        @slow
        def test_a(self):  # café
            run_tests()
    """)


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("é", "\udce9").rstrip(),
        lambda text: text + "\ndef broken():\n    print 'old'\n",
    ],
)
def test_drops_the_imports_that_only_the_skips_used_and_keeps_all_else(saved):
    assert lifted(saved(IMPORTING)) == saved(TIDIED)


def test_lifts_after_the_lines_have_moved_and_only_once():
    skips = found(IMPORTING)
    assert lift("# Owner: us\n" + IMPORTING, skips) == "# Owner: us\n" + TIDIED
    assert lift(TIDIED, skips) == TIDIED


def test_searches_a_commit(project):
    project.commit(
        {
            "test/test_a.py": f'@skip("{URL}")\n{TEST}',
            "test/test_b.py": f'@skip("{URL}0")\n{TEST}',
            "test/test_c.py": f'@skip(\n    "{URL[:-4]}"\n    "4242"\n)\n{TEST}',
            "notes.txt": URL,
        }
    )
    skips = skips_citing(project.snapshot(), "acme/widgets", 4242)
    assert [(skip.file, skip.line) for skip in skips] == [
        ("test/test_a.py", 1),
        ("test/test_c.py", 1),
    ]
    assert skips_citing(project.snapshot(), None, 4242) == skips
