"""A project with one polluter, for the tests that are about something other than the cause."""

LEAKY = {
    "planner.py": """
        import os


        def block_size():
            return int(os.environ.get("BLOCK", "128"))


        def grid(size):
            return -(-size // block_size())
    """,
    "test/test_planner.py": """
        import os
        import unittest

        import planner


        class TestPlanner(unittest.TestCase):
            def test_a_empty(self):
                self.assertEqual(planner.grid(0), 0)

            def test_b_override(self):
                os.environ["BLOCK"] = "32"
                self.assertEqual(planner.grid(64), 2)

            def test_c_single(self):
                self.assertEqual(planner.grid(1), 1)

            def test_default(self):
                self.assertGreater(planner.block_size(), 0)
                self.assertEqual(planner.block_size(), 128)

            def test_grid(self):
                self.assertEqual(planner.grid(1000), 8)


        if __name__ == "__main__":
            unittest.main()
    """,
}
POLLUTER = "test/test_planner.py::TestPlanner::test_b_override"
