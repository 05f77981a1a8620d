"""The confusion matrix as an image. Needs the `plot` extra."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

NO_GESTURE = "(none)"


def plot_confusion(pairs: Iterable[tuple[str | None, str | None]], labels: Sequence[str], path: Path) -> None:
    """Write the matrix of (performed, recognized) `pairs` to `path`, with None for no gesture."""
    names, counts = (
        [*labels, NO_GESTURE],
        Counter((performed or NO_GESTURE, recognized or NO_GESTURE) for performed, recognized in pairs),
    )
    matrix = np.array([[counts[performed, recognized] for recognized in names] for performed in names])
    # A label in a script that the font lacks is shown as its 1-based index.
    glyphs = get_font(findfont("sans")).get_charmap()
    ticks = [
        name if all(ord(character) in glyphs for character in name) else f"label {number}"
        for number, name in enumerate(names, 1)
    ]
    figure = Figure((8, 7.5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(np.sqrt(matrix), cmap="Blues")
    for row, column in np.argwhere(matrix).tolist():
        colour = "white" if matrix[row, column] > matrix.max() / 3 else "black"
        axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour, fontsize=9)
    axes.set_xticks(range(len(names)), ticks, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(len(names)), ticks, parse_math=False)
    axes.set(xlabel="Recognized", ylabel="Performed")
    figure.savefig(path, dpi=90)
