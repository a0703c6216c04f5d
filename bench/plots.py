"""The two plots in the docs."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_OURS = {"color": "#0f766e", "linewidth": 2.5, "zorder": 3}
_OTHERS = ("#b7791f", "#5b8def", "#7a868b", "#c061cb", "#d1495b", "#8c6d31")


def _draw(series: dict[str, Any], file: Path, style: dict[str, Any], **axes: Any) -> None:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    plot, colours = figure.subplots(), iter(_OTHERS)
    for name, (x, y) in series.items():
        own = _OURS if name == "Longthread" else {"color": next(colours), "linewidth": 1.3}
        plot.plot(x, y, label=name, **style, **own)
    plot.set(**axes)
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(file, dpi=130)


def recall(results: dict[str, Any], file: Path) -> None:
    series = {
        name: ([*map(int, points)], [*points.values()])
        for name, points in results["BEAM"].items()
        if name not in ("questions", "our mean prompt")
    }
    labels = {"xlabel": "Prompt budget, tokens", "ylabel": "BEAM questions with all evidence, %"}
    _draw(series, file, {"marker": "o", "markersize": 4}, xlim=(0, None), ylim=(0, 100), **labels)


def sizes(results: dict[str, Any], file: Path, window: int = 20) -> None:
    series = {}
    for name, found in results.items():
        starts = range(0, len(found["sizes"]), window)
        series[name] = (starts, [sum(found["sizes"][n : n + window]) / window for n in starts])
    _draw(series, file, {}, yscale="log", xlabel="Turn", ylabel="Prompt tokens, mean of 20 turns")
