import unittest

import tiling


class TestTiles(unittest.TestCase):
    def test_empty_matrix(self):
        self.assertEqual(tiling.tiles(0, 0), [])

    def test_ragged_edge(self):
        corners = tiling.tiles(100, 130)
        self.assertEqual(corners[0], (0, 0))
        self.assertEqual(len(set(corners)), len(corners))
        self.assertEqual(len(corners), 6)
