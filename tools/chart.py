"""A chart with two logarithmic axes, on which time that is proportional to size has the slope of the dashed line."""

from html import escape
from math import log10

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#117733", "#332288"]
SECONDS = [0.001, 0.01, 0.1, 1, 10, 100]


def place(share: float, seconds: float) -> tuple[int, int]:
    return round(420 + 340 * log10(share)), round(130 - 55 * log10(seconds))


def label(x: int, y: int, text: str, anchor: str = "start", colour: str = "#333") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def line(points: list[tuple[float, float]], style: str) -> str:
    corners = " ".join("{},{}".format(*place(*point)) for point in points)
    return f'<polyline points="{corners}" fill="none" {style}/>'


def time_against_size(lines: dict[str, list[tuple[float, float]]]) -> str:
    """Each line's points are shares of its full size, from a tenth up, with their seconds."""
    parts = ['<rect width="700" height="340" fill="white"/>']
    for seconds in SECONDS:
        parts.append(line([(0.1, seconds), (1, seconds)], 'stroke="#ddd"'))
        parts.append(label(70, place(1, seconds)[1] + 4, f"{seconds:g} s", "end"))
    shares = sorted({share for points in lines.values() for share, _ in points})
    parts += [label(place(share, 1)[0], 318, f"{share:.0%} of the size", "middle") for share in shares]
    styles = [(name, points, colour, "") for (name, points), colour in zip(lines.items(), COLOURS, strict=True)]
    lowest = 0
    styles.append(("In proportion", [(0.1, 0.002), (1, 0.02)], "#777", ' stroke-dasharray="5"'))
    for name, points, colour, dashes in sorted(styles, key=lambda it: -it[1][-1][1]):
        lowest = max(lowest + 15, place(*points[-1])[1] + 4)
        parts += [line(points, f'stroke="{colour}" stroke-width="2"{dashes}'), label(430, lowest, name, colour=colour)]
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="700" height="340" font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])
