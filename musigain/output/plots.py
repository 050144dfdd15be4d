"""Plots, as SVG."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler

from musigain.graph import Graph
from musigain.output.export import legal_in_xml
from musigain_labels.execution.jit import Array

COLOURS = ("#1f5fa8", "#d9782d", "#3a9367", "#b8474e", "#7c62a8", "#8a6d4f", "#c563a0", "#777777")
STYLE: Any = {
    "svg.fonttype": "none",  # the browser's fonts cover every script
    "svg.hashsalt": "musigain",
    "text.parse_math": False,  # names such as A$AP Rocky & Ty Dolla $ign are not formulas
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":", "-."]) * cycler(color=COLOURS),
    "legend.frameon": False,
}
LONGEST_NAME, FIRST_RING, SECOND_RING = 22, 10, 4


@dataclass
class Plot:
    caption: str
    svg: bytes = b""

    def _repr_svg_(self) -> str:  # for notebooks
        return self.svg.decode()


@contextmanager
def _drawing(plot: Plot, width: float = 5.4, height: float = 3.2) -> Iterator[Any]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure, sink = Figure((width, height), layout="constrained"), io.BytesIO()
        yield figure.subplots()
        figure.savefig(
            sink, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
        plot.svg = sink.getvalue()


def _short(name: str, longest: int = LONGEST_NAME) -> str:
    text = " ".join(legal_in_xml(name).split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def lines(
    caption: str,
    x: Sequence[Any],
    series: Mapping[str, Sequence[float | None]],
    labels: tuple[str, str],
    mark: float | None = None,
) -> Plot:
    """A series may be shorter than `x`, and have gaps."""
    plot = Plot(caption)
    with _drawing(plot) as axes:
        drawn = [
            axes.plot(x[: len(values)], np.array(values, float), marker="." if len(x) < 12 else "")[
                0
            ]
            for values in series.values()
        ]
        if mark is not None:
            axes.axvline(mark, color="#999999", linewidth=0.8)
        if all(isinstance(value, int) for value in x):
            axes.xaxis.get_major_locator().set_params(integer=True)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        if len(series) > 1:
            axes.legend(
                drawn, [_short(name) for name in series], loc="center left", bbox_to_anchor=(1, 0.5)
            )
    return plot


def bars(
    caption: str,
    values: Mapping[str, float],
    label: str,
    errors: Sequence[float] | None = None,
    form: str = "{:.3f}",
) -> Plot:
    plot = Plot(caption)
    with _drawing(plot, height=0.8 + 0.24 * len(values)) as axes:
        colours = [COLOURS[0] if name.startswith("MUSIGAIN") else "#a9b4c2" for name in values]
        drawn = axes.barh(range(len(values)), list(values.values()), xerr=errors, color=colours)
        axes.bar_label(drawn, [form.format(value) for value in values.values()], padding=3)
        axes.set_yticks(range(len(values)), [_short(name, 44) for name in values])
        axes.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
        axes.margins(x=0.14)
    return plot


def scatter(caption: str, points: Array, kinds: Sequence[str] | Array, label: str) -> Plot:
    """Coloured by a number, or by class. The rarest classes share the last colour."""
    plot = Plot(caption)
    with _drawing(plot, 6, 4.6) as axes:
        if isinstance(kinds, np.ndarray):
            axes.figure.colorbar(
                axes.scatter(*points.T, 7, kinds, linewidths=0), label=_short(label)
            )
        else:
            names = [name for name, _ in Counter(kinds).most_common()]
            codes = np.minimum([names.index(kind) for kind in kinds], len(COLOURS) - 1)
            names = names if len(names) <= len(COLOURS) else [*names[: len(COLOURS) - 1], "others"]
            dots = [
                axes.scatter(*points[codes == code].T, 7, COLOURS[code], linewidths=0)
                for code in range(len(names))
            ]
            place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "markerscale": 2.5}
            axes.legend(dots, map(_short, names), title=label, **place)
        axes.axis("off")
    return plot


def neighbourhood(graph: Graph, centre: int) -> Plot:
    """The best-linked neighbours on a ring, each with a few of its own behind it."""
    adjacency, degree = graph.adjacency, graph.adjacency.degree

    def best(node: int, count: int) -> list[int]:
        others = adjacency.neighbours(node)
        others = others[~np.isin(others, list(place))]
        return others[np.argsort(-degree[others], kind="stable")[:count]].tolist()

    place = {centre: 0j}
    ring = best(centre, FIRST_RING)
    step = 2 * np.pi / max(len(ring), 1)
    place |= {node: np.exp(1j * (step * k + 0.3)) for k, node in enumerate(ring)}
    named = {centre, *ring}
    for node in ring:
        behind = best(node, SECOND_RING)
        named |= set(behind[: FIRST_RING // (len(ring) + 1)])
        turns = (np.arange(len(behind)) - (len(behind) - 1) / 2) * min(step, 1.4) / SECOND_RING
        place |= {
            other: 2 * place[node] * np.exp(1j * turn)
            for other, turn in zip(behind, turns, strict=True)
        }

    nodes, points = np.array(list(place)), np.array(list(place.values()))
    names, types = graph.called(nodes), graph.node_types.take(nodes)
    plot = Plot(
        f"Around {names[0]}: {len(ring)} of its {degree[centre]:,} neighbours, and some of theirs. "
        "Area shows degree."
    )
    with _drawing(plot, 5.6, 4.4) as axes:
        links = adjacency.induced(nodes)
        for a, b in zip(links.rows, links.indices, strict=True):
            if a < b:
                style = (
                    {"color": "#333333", "linewidth": 1.2}
                    if a == 0
                    else {"color": "#c4c9d0", "linewidth": 0.6}
                )
                axes.plot(points[[a, b]].real, points[[a, b]].imag, "-", zorder=1, **style)
        colours = [COLOURS[code % len(COLOURS)] for code in types.codes]
        axes.scatter(
            points.real, points.imag, 20 + 45 * np.log2(degree[nodes].clip(1)), colours, zorder=2
        )
        for k, name in ((k, name) for k, name in enumerate(names) if nodes[k] in named):
            axes.annotate(
                _short(name),
                (points[k].real, points[k].imag),
                (0, 10),
                textcoords="offset points",
                ha="center",
                fontsize=10 if k == 0 else 8,
                fontweight="bold" if k == 0 else "normal",
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
            )
        dots = [
            Line2D([], [], marker="o", linestyle="", color=COLOURS[k % len(COLOURS)])
            for k in range(len(types.names))
        ]
        axes.legend(
            dots, map(_short, types.names), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5
        )
        axes.margins(0.12)
        axes.axis("off")
    return plot
