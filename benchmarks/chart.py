"""The comparison with the peers as an SVG: `python -m benchmarks.chart RESULTS.json CHART.svg`."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import msgspec

from benchmarks.figures import US, Figure, number

_PANEL, _LABELS, _BARS, _ROW, _TITLE, _MARGIN = 380, 66, 230, 22, 48, 20
# It has a background of its own, since a page's theme need not be the one that the browser reports.
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #ffffff } .peer { fill: #8c959f } .us { fill: #0b7a63 }
.strong { font-weight: 600 } .hint { font-size: 12px; fill: #59636e }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .peer { fill: #6e7681 } .us { fill: #3fcfa8 }
  .hint { fill: #9198a1 }
}
"""


def draw(groups: Mapping[str, Sequence[Figure]]) -> str | None:
    """A panel of bars for each figure that several systems have. None if there is no such figure."""
    by_name = defaultdict(list)
    for figures in groups.values():
        for figure in figures:
            by_name[figure.name].append(figure)
    panels = [figures for figures in by_name.values() if len({each.system for each in figures}) > 1]
    if not panels:
        return None
    parts, top = [], _MARGIN
    for first in range(0, len(panels), 2):
        pair = panels[first : first + 2]
        parts += (_panel(figures, _MARGIN + i * _PANEL, top) for i, figures in enumerate(pair))
        top += _TITLE + _ROW * max(map(len, pair)) + _MARGIN
    width = 2 * _MARGIN + _PANEL * min(len(panels), 2)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" viewBox="0 0 {width} {top}" '
        f'role="img">\n<title>swale beside other orchestrators</title>\n<style>{_STYLE}</style>\n'
        f'<rect class="page" width="{width}" height="{top}" rx="8"/>\n{"".join(parts)}</svg>\n'
    )


def _panel(figures: Sequence[Figure], left: int, top: int) -> str:
    is_rate, longest = figures[0].unit.endswith("/s"), max(figure.value for figure in figures)
    hint = "tasks a second, more is better" if is_rate else "seconds, fewer is better"
    lines = [
        f'<g transform="translate({left} {top})">',
        f'<text class="strong" y="14">{escape(figures[0].name)}</text>',
        f'<text class="hint" y="32">{hint}</text>',
    ]
    for i, figure in enumerate(sorted(figures, key=lambda each: each.value, reverse=is_rate)):
        y, length = _TITLE + i * _ROW, max(_BARS * figure.value / longest, 1)
        bar, weight = ("us", ' class="strong"') if figure.system == US else ("peer", "")
        lines += [
            f'<text{weight} y="{y + 8}">{escape(figure.system)}</text>',
            f'<rect class="{bar}" x="{_LABELS}" y="{y - 4}" width="{length:.1f}" height="15" rx="2"/>',
            f'<text{weight} x="{_LABELS + length + 6:.1f}" y="{y + 8}">{number(figure.value)}</text>',
        ]
    return "\n".join([*lines, "</g>\n"])


class _Saved(msgspec.Struct):
    groups: dict[str, list[Figure]]


if __name__ == "__main__":
    results, target = map(Path, sys.argv[1:])
    drawing = draw(msgspec.json.decode(results.read_bytes(), type=_Saved).groups)
    if drawing is None:
        sys.exit(f"{results} holds no figures of peers")
    target.write_text(drawing, encoding="utf-8")
