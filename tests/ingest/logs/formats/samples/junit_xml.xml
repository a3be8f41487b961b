<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="2" time="0.119" timestamp="2026-12-31T03:16:57.844297+00:00"><testcase classname="tests.test_prices.TestTotal" name="test_empty" time="0.001" /><testcase classname="tests.test_prices.TestTotal" name="test_two" time="0.001"><failure message="AssertionError: 3 != 4">self = &lt;test_prices.TestTotal testMethod=test_two&gt;

    def test_two(self):
        print("adding")
&gt;       self.assertEqual(total([1, 2]), 4)
E       AssertionError: 3 != 4

tests/test_prices.py:12: AssertionError</failure></testcase></testsuite></testsuites>