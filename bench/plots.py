"""The plot in the docs."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_OURS = {"color": "#0f766e", "linewidth": 2.5, "zorder": 3}
_OTHERS = (
    "#b7791f",
    "#5b8def",
    "#7a868b",
    "#c061cb",
    "#d1495b",
    "#8c6d31",
    "#111111",
    "#e879a0",
    "#3a9d23",
    "#1e3a8a",
)


def cost(results: dict[str, Any], file: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for plot, (name, found) in zip(figure.subplots(1, 2), results.items(), strict=True):
        colours = iter(_OTHERS)
        for system, points in found["systems"].items():
            own = _OURS if system == "Longthread" else {"color": next(colours), "linewidth": 1.3}
            x, y = ([point[key] for point in points.values()] for key in ("cost", "recall"))
            plot.plot(x, y, label=system, marker="o", markersize=4, **own)
        plot.set(title=name, xscale="log", ylim=(-3, 103), xlabel="Billed tokens a turn")
        plot.set_xticks(ticks := [500, 1000, 2000, 4000, 8000], [f"{tick:,}" for tick in ticks])
        plot.minorticks_off()
        plot.spines[["top", "right"]].set_visible(False)
        plot.grid(alpha=0.25, which="both")
    figure.axes[0].set(ylabel="Questions with all evidence in the prompt, %")
    figure.legend(*plot.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(file, dpi=110)
