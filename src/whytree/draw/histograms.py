"""The chart inside a card: the tested column's bins, divided by class or coloured by the target's mean."""

import numpy as np

from whytree.draw.bins import Bins, bin_levels, bin_numbers
from whytree.draw.cards import Cards
from whytree.draw.colours import Palette, Theme
from whytree.draw.shapes import END, MIDDLE, NOTHING, Drawing, leading, line, px, rect, text, text_lines
from whytree.draw.text import measure, wrap
from whytree.explain.sample import Sample
from whytree.kernels.records import Floats, Ints
from whytree.tree.conditions import branch_conditions

Bar = list[tuple[float, str]]  # The weight and colour of each part.

_WIDTH, _HEIGHT, _SMALL = 140, 40, 10
_DASHED = ' stroke-dasharray="3 2"'


def histogram(cards: Cards, sample: Sample) -> Drawing:
    """The distribution of a node's column, over the given rows that reach it."""
    branches, rows, weights = branch_conditions(cards.tree, sample.node), sample.rows, sample.weights
    column, values = branches[0].column, sample.values(branches[0].index)
    is_known = ~np.isnan(values)
    if not is_known.any():
        return NOTHING

    def bars(of_known: Ints, count: int) -> list[Bar]:
        """A bar for each bin, and a last one for the gaps."""
        bins = np.full(len(rows), count)
        bins[is_known] = of_known
        return _tally(cards.palette, bins, count + 1, sample.grower.table.y[rows], weights)

    if column.has_levels:
        of_known, names, sides = bin_levels(values[is_known].astype(np.intp), weights[is_known], branches)
        return _rows(bars(of_known, len(names)), names, sides, cards.theme)
    cut = branches[0].high
    bins = bin_numbers(values[is_known], weights[is_known], column, cut)
    return _columns(
        bars(bins.of_value, bins.count), bins, "" if cut is None else column.show(cut), cards.theme
    )


def _tally(palette: Palette, bins: Ints, count: int, y: Floats, weights: Floats) -> list[Bar]:
    if palette.is_regression:
        sums = zip(np.bincount(bins, weights, count), np.bincount(bins, weights * y, count), strict=True)
        return [[(weight, palette.of_number(total / weight))] if weight else [] for weight, total in sums]
    groups = len(palette.colours)
    totals = np.bincount(bins * groups + palette.group_of[y.astype(np.intp)], weights, count * groups)
    return [
        [part for part in zip(row, palette.colours, strict=True) if part[0]]
        for row in totals.reshape(count, groups).tolist()
    ]


def _weight(bar: Bar) -> float:
    return sum(weight for weight, _ in bar)


def _columns(bars: list[Bar], bins: Bins, threshold: str, theme: Theme) -> Drawing:
    scale_name = "log scale" * bins.is_log
    axis = max(_WIDTH - 18 * bool(bars[-1]), measure(f"{bins.low}   {scale_name}   {bins.high}", _SMALL))
    axis = max(axis, measure(threshold, _SMALL))
    step, base = axis / bins.count, _HEIGHT + 15 * bool(threshold)
    second, tallest = sorted(map(_weight, bars))[-2:]
    # One towering bar, as of a column that is mostly 0, is drawn broken so that the others can be seen.
    full = 1.5 * second if 0 < second < tallest / 5 and sum(map(bool, bars)) > 3 else tallest
    full = min(full, 1.25 * max(map(_weight, bars[:-1])))  # The same goes for the gaps.
    parts = []
    for at, bar in enumerate(bars):
        x, width = (at * step + 0.4, step - 0.8) if at < bins.count else (axis + 8, 10)
        total, y = _weight(bar), float(base)
        for weight, colour in bar:
            height = weight / total * min(max(total / full * _HEIGHT, 1.2), _HEIGHT)
            y -= height
            parts.append(rect(x, y, width, height, colour))
        if total > full:
            parts.append(line(x - 0.4, y + 9, x + width + 0.4, y + 6, theme.card, ' stroke-width="2.5"'))
    parts += [
        line(0, base + 0.5, axis, base + 0.5, theme.faint),
        text(0, base + 12, bins.low, _SMALL, theme.faint),
    ]
    parts.append(text(axis, base + 12, bins.high, _SMALL, theme.faint, END))
    if scale_name:
        middle = (measure(bins.low, _SMALL) + axis - measure(bins.high, _SMALL)) / 2
        parts.append(
            text(middle, base + 12, scale_name, _SMALL, theme.faint, f'{MIDDLE} font-style="italic"')
        )
    if bars[-1]:
        parts.append(text(axis + 13, base + 12, "?", _SMALL, theme.faint, MIDDLE))
    if bins.cut is not None:
        x, half = bins.cut * step, measure(threshold, _SMALL) / 2
        parts.append(line(x, 14, x, base + 2, theme.ink, _DASHED))
        parts.append(f'<path d="M{px(x)} 16l-3-4.5h6z" fill="{theme.ink}"/>')
        parts.append(text(min(max(x, half), axis - half), 9, threshold, _SMALL, theme.ink, MIDDLE))
    return Drawing(axis + 18 * bool(bars[-1]), base + 14, "".join(parts))


def _rows(bars: list[Bar], names: list[str], sides: list[int], theme: Theme) -> Drawing:
    wrapped = [wrap(name, _SMALL, 96, most=3) for name in names + ["?"] * bool(bars[-1])]
    left = max(width for _, width in wrapped) + 5
    length, longest = max(_WIDTH - 20 - left, 60), max(map(_weight, bars))
    parts, y = [], 0
    for at, (lines, _) in enumerate(wrapped):
        if 0 < at < len(names) and sides[at] != sides[at - 1]:
            parts.append(line(0, y + 2.5, left + length, y + 2.5, theme.ink, _DASHED))
            y += 5
        parts.append(text_lines(left - 5, y, lines, _SMALL, theme.faint, END))
        x, total, height = float(left), _weight(bars[at]), len(lines) * leading(_SMALL)
        for weight, colour in bars[at]:
            width = weight / total * max(total / longest * length, 1.2)
            parts.append(rect(x, y + height / 2 - 5, width, 9, colour))
            x += width
        y += height
    return Drawing(left + length, y, "".join(parts))
