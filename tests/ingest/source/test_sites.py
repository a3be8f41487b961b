import ast
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.ingest.source.assertions import is_assertion
from triage.ingest.source.sites import find_again, site_at, site_by_statement

SOURCE = dedent("""\
    import unittest


    class TestPool(unittest.TestCase):
        def test_resize(self):
            pool = Pool("é")
            self.assertEqual(pool.size, 0)
            with self.assertRaisesRegex(
                ValueError, "a: b"  # the colon is no header's end
            ):
                pool.resize(-1)

            def grow():
                assert pool.resize(2)

            self.assertEqual(
                pool.size,  # after growing
                2,
            )

        def test_other(self):
            self.assertEqual(pool.size, 0)
    """)


def function_of(*statements, suite="Suite", name="test_a"):
    return f"class {suite}:\n    def {name}(self):\n" + "".join(
        f"        {s}\n" for s in statements
    )


def followed(old, line, new):
    found = find_again(site_at(old, "t.py", line), old, new)
    return found and found.line


@pytest.mark.parametrize("line", [16, 17, 18, 19])
def test_every_line_of_a_statement_gives_its_span(line):
    site = site_at(SOURCE, "t.py", line)
    assert (site.line, site.first_line, site.last_line) == (line, 16, 19)
    assert (site.function, site.assertion) == ("TestPool.test_resize", (4, 4))
    assert site.statement == "self.assertEqual(pool.size, 2,)"


def test_a_compound_statement_is_its_header():
    site = site_at(SOURCE, "t.py", 10)
    assert (site.first_line, site.last_line, site.assertion) == (8, 10, (2, 4))
    assert site.statement == 'with self.assertRaisesRegex(ValueError, "a: b"):'
    assert site_at(SOURCE, "t.py", 11).assertion is None


def test_an_inner_function_counts_among_its_tests_assertions():
    site = site_at(SOURCE, "t.py", 14)
    assert (site.function, site.assertion) == ("TestPool.test_resize.grow", (3, 4))
    assert [site_at(SOURCE, "t.py", line).assertion[0] for line in (7, 8, 14, 16)] == [1, 2, 3, 4]


@pytest.mark.parametrize("line", [-1, 0, 2, 12, 999])
def test_a_line_without_a_statement_has_no_site(line):
    assert site_at(SOURCE, "t.py", line) is None


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SOURCE,
        SOURCE.replace("\n", "\r\n"),
        SOURCE.replace("\n", "\r"),
        SOURCE.replace("é", "\udce9"),
        SOURCE.replace("unittest\n\n", "unittest\n\f\n"),
        SOURCE.replace("    ", "\t"),
        SOURCE + "\n    def test_broken(self):\n        print 'old'\n",
        SOURCE + "\ntype Newer = int\n",
    ],
)
def test_a_file_saved_another_way_reads_the_same(saved):
    assert site_at(saved, "t.py", 17) == site_at(SOURCE, "t.py", 17)


def test_nothing_is_counted_in_a_function_that_does_not_parse():
    assert site_at(SOURCE.replace("pool.resize(-1)", "pool resize"), "t.py", 7) is None


def test_reads_the_end_of_a_long_file():
    source = "".join(f"def test_{n}():\n    assert f({n})\n" for n in range(10_000))
    assert site_at(source, "t.py", 20_000).statement == "assert f(9999)"


@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("self.fail('no')", True),
        ("np.testing.assert_allclose(a, b)", True),
        ("torch.testing.assert_close(a, b)", True),
        ("mock.assert_called_once()", True),
        ("with open(p), pytest.raises(KeyError): f()", True),
        ("with pytest.warns(UserWarning): f()", True),
        ("FileCheck().check('add').check_not('mul').run(code)", True),
        ("raise AssertionError('no')", True),
        ("subprocess.run(command)", False),
        ("job.fail()", False),
        ("self.assertions_seen()", False),
        ("raise ValueError('no')", False),
    ],
)
def test_knows_assertions(statement, counts):
    assert is_assertion(ast.parse(statement).body[0]) is counts


def test_a_file_check_kept_in_a_variable_counts_when_it_runs():
    source = function_of("checker = FileCheck()", "checker.check('a')", "checker.run(code)")
    assert [site_at(source, "t.py", line).assertion for line in (3, 4, 5)] == [None, None, (1, 1)]


CHECK = "self.assertEqual(count(), 1)"


@pytest.mark.parametrize(
    ("old", "line", "new", "expected"),
    [
        (["a()", CHECK], 4, ["a()", "b()", "# why", CHECK], 6),
        ([CHECK], 3, ["a()", "self.assertEqual(", "    count(),  # one", "    1,", ")"], 4),
        ([CHECK], 3, ["with patch():", f"    {CHECK}"], 4),
        (["a()", CHECK, "b()", CHECK], 6, ["c()", "a()", CHECK, "b()", CHECK], 7),
        (["a()", CHECK, "b()", CHECK], 4, ["z()", CHECK, "a()", CHECK, "b()", CHECK], 6),
        (["a()", CHECK, "b()", CHECK], 6, ["b()", CHECK], 4),
        (["a()", CHECK, "b()", CHECK], 6, ["a()", CHECK], None),
        (["a()", CHECK, "b()", CHECK], 4, ["a()", CHECK.replace("1", "2"), "b()", CHECK], 4),
        (["self.assertEqual(a, b)"], 3, ["c()", "self.assertEqual(a, b, atol=1e-3, rtol=0)"], 4),
        (["self.assertTrue(same(a, b))"], 3, ["self.assertTrue(same(a, b, tol=0.1))"], 3),
        (["assert error(x) < 1e-5"], 3, ["assert error(x) <= 1e-3"], 3),
        ([CHECK], 3, ["self.assertEqual(count(), EXPECTED)"], 3),
        ([CHECK], 3, ["self.assertEqual(size(), 1)"], None),
        ([CHECK], 3, [CHECK.replace("1", "2"), CHECK.replace("1", "3")], None),
        (["a()", CHECK], 4, ["a()"], None),
    ],
)
def test_finds_a_statement_again_or_says_it_cannot(old, line, new, expected):
    assert followed(function_of(*old), line, function_of(*new)) == expected


def test_follows_a_renamed_class_or_test():
    old = function_of("a()", CHECK)
    assert followed(old, 4, function_of("b()", "a()", CHECK, suite="Renamed")) == 5
    assert followed(old, 4, "\n" + function_of("a()", CHECK, name="test_b")) == 5


def test_does_not_take_a_deleted_tests_neighbour_for_it():
    other = function_of(CHECK, suite="Other")
    assert followed(function_of(CHECK) + other, 3, other) is None


@pytest.mark.parametrize(
    ("function", "statement", "near", "line"),
    [
        ("test_other", "self.assertEqual(pool.size, 0)", 7, 22),
        ("TestPoolCPU.test_resize", "self.assertEqual( pool.size,0 )", None, 7),
        ("test_resize", "self.assertEqual(", 300, 16),
        ("test_resize.<locals>.grow", "assert pool.resize(2)", None, 14),
        ("<module>", "import unittest", None, 1),
        (None, "self.assertEqual(pool.size, 0)", 21, 22),
        (None, "self.assertEqual(pool.size, 0)", 300, None),
        (None, "self.assertEqual(pool.size, 0)", None, None),
        ("test_gone", "self.assertEqual(pool.size, 0)", 7, None),
    ],
)
def test_finds_a_tracebacks_text(function, statement, near, line):
    site = site_by_statement(SOURCE, "t.py", function, statement, near)
    assert (site and site.line) == line


@given(st.lists(st.sampled_from(["a()", "b()", CHECK]), min_size=1, max_size=8), st.data())
def test_new_statements_never_move_a_site_to_its_twin(statements, data):
    index = data.draw(st.integers(0, len(statements) - 1))
    place = data.draw(st.integers(0, len(statements)))
    new = [*statements[:place], "added()", *statements[place:]]
    expected = index + 3 + (place <= index)
    assert followed(function_of(*statements), index + 3, function_of(*new)) == expected


@given(st.integers(0, len(SOURCE)), st.integers(0, 30), st.text(max_size=5), st.integers(1, 22))
def test_a_damaged_file_gives_a_site_around_the_line_or_none(start, length, text, line):
    site = site_at(SOURCE[:start] + text + SOURCE[start + length :], "t.py", line)
    assert site is None or site.first_line <= line <= site.last_line
