"""Split a matrix into square tiles."""

tile_size = 64


def set_tile_size(size: int) -> None:
    global tile_size
    if size <= 0:
        raise ValueError("a tile needs a positive size")
    tile_size = size


def tiles(rows: int, columns: int) -> list[tuple[int, int]]:
    """The top left corner of each tile."""
    return [
        (row, column)
        for row in range(0, rows, tile_size)
        for column in range(0, columns, tile_size)
    ]
