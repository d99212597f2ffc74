"""Read the header, and then the rows a block at a time."""

from functools import partial
from pathlib import Path

import numpy as np

from labelgap.pipeline.readers.arff.header import read_header
from labelgap.pipeline.readers.arff.labels import find_labels
from labelgap.pipeline.readers.arff.layout import locate_values
from labelgap.pipeline.readers.arff.syntax import simplify
from labelgap.pipeline.readers.arff.values import CellDecoder
from labelgap.pipeline.readers.limits import check_cells
from labelgap.pipeline.readers.lines import blocks_of_lines, read_rows
from labelgap.pipeline.readers.table import Part, Table, stack_rows


def read_arff(path: Path) -> Table:
    text = read_rows(path)
    header = read_header(text, path)
    decoder = CellDecoder(header.columns, path)
    blocks, lines, n_cells = [], [], 0
    for rows, line in blocks_of_lines(text, header.end, path):
        layout = locate_values(simplify(rows, path, line), len(header.columns), path, line)
        n_cells += len(layout.words)
        check_cells(path, n_cells)
        blocks.append(decoder.decode(layout))
        lines.append(layout.lines)
    names = [column.name for column in header.columns]
    return Table(
        decoder.columns(),
        stack_rows(blocks),
        (Part(path, np.concatenate(lines)),),
        partial(find_labels, path, header.relation, names),
    )
