"""The README's chart: the speedup on each table of the suite."""

from figures import headlines, speedup
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# The markers differ as well as the colours, for readers who cannot tell the colours apart.
STYLES = {
    "real": {"color": "#1f6fb4", "marker": "o", "label": "real tables"},
    "generated": {"color": "#c8620a", "marker": "s", "label": "generated tables"},
}
TICKS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]


def draw(results, machine, path):
    tables = {name: result for name, result in results.items() if result["suite"] in STYLES}
    figure = Figure(figsize=(9, 1.3 + 0.235 * len(tables)), layout="constrained")
    ax = figure.add_subplot(xscale="log")
    for part, style in STYLES.items():
        ratios = {k: speedup(r) for k, r in enumerate(tables.values()) if r["suite"] == part}
        ax.hlines(list(ratios), 1, list(ratios.values()), color=style["color"], linewidth=2)
        ax.plot(list(ratios.values()), list(ratios), linestyle="", **style)
        for row, ratio in ratios.items():
            ax.annotate(
                f"{ratio:.2f}×" if ratio < 1 else f"{ratio:.1f}×",
                (ratio, row),
                xytext=(-7 if ratio < 1 else 7, 0),
                textcoords="offset points",
                ha="right" if ratio < 1 else "left",
                va="center",
                fontsize=9,
            )
    ratios, headline = [speedup(result) for result in tables.values()], headlines(tables)["all"]
    ax.axvline(1, color="0.2", linewidth=1)
    ax.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_yticks(range(len(tables)), list(tables), fontsize=9)
    ax.tick_params(axis="y", length=0)
    ax.set(
        xlim=(min(ratios) / 2 if min(ratios) < 1 else 0.9, 1.8 * max(*ratios, 1)),
        ylim=(len(tables) - 0.4, -0.6),
        xlabel="speed of fit, relative to the fastest rival (log scale)",
    )
    ax.grid(axis="x", color="0.9")
    ax.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(loc="outside lower left", ncols=2, frameon=False)
    figure.suptitle(
        f"Geometric mean {headline.mean:.2f}×, worst {headline.worst:.2f}× "
        f"({machine['processor']}, {machine['cores']} cores, {machine['level']})",
        fontsize=11,
    )
    figure.savefig(path, dpi=100)
