"""The README's chart: offload's speed-up on each program."""

from pathlib import Path

from matplotlib.figure import Figure


def draw(speedups: dict[str, dict[str, float]], path: Path) -> None:
    """One panel for each title, with a bar for each program."""
    figure = Figure(figsize=(4 * len(speedups), 3.2), layout="constrained")
    for axes, (title, ratios) in zip(figure.subplots(1, len(speedups), squeeze=False)[0], speedups.items()):
        names = sorted(ratios, key=ratios.__getitem__)
        axes.bar_label(axes.barh(names, [ratios[name] for name in names], color="#2a6fb0"), fmt="%.1fx", padding=2)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.margins(x=0.18)
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
