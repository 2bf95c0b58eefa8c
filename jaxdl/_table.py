"""Plain-text tables."""

import itertools
from collections.abc import Sequence

type Row = Sequence[str]


def format_table(header: Row, sections: Sequence[Sequence[Row]], alignment: str) -> str:
    """A rule goes above each section. `alignment` has "<" or ">" for each column."""
    columns = zip(header, *itertools.chain(*sections), strict=True)
    widths = [max(map(len, column)) for column in columns]

    def lines(rows: Sequence[Row]) -> str:
        cells = (map("{:{}{}}".format, row, alignment, widths, strict=True) for row in rows)
        return "\n".join("  ".join(row).rstrip() for row in cells)

    rule = "-" * (sum(widths) + 2 * (len(widths) - 1))
    return f"\n{rule}\n".join(map(lines, [[header], *sections]))
