import unittest

import tiling


class TestSettings(unittest.TestCase):
    def test_negative_size_is_refused(self):
        self.assertRaises(ValueError, tiling.set_tile_size, -1)

    def test_one_tile_covers_a_scalar(self):
        self.assertEqual(tiling.tiles(1, 1), [(0, 0)])

    def test_small_tiles(self):
        tiling.set_tile_size(32)
        self.assertEqual(len(tiling.tiles(64, 64)), 4)

    def test_zero_size_is_refused(self):
        self.assertRaises(ValueError, tiling.set_tile_size, 0)
