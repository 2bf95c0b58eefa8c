"""Results as a Markdown table, JSON and a chart."""

import json
import os
import platform

from matplotlib.figure import Figure

from benchmarks.workloads import WORKLOADS


def table(name, results):
    lines = [
        f"**{name}**: {WORKLOADS[name].description}\n",
        "| Contender | ms (range) | Relative time | First call, s | Peak MB |",
        "|---|--:|--:|--:|--:|",
    ]
    for contender, result in results.items():
        if "not_run" in result:
            lines.append(f"| {contender} | not run: {result['not_run']} | | | |")
            continue
        median, low, high = map(_short, (result["median_ms"], *result["range_ms"]))
        lines.append(
            f"| {contender} | {median} ({low}-{high}) | {_relative(results)[contender]:.2f} "
            f"| {result['first_s']:.1f} | {result['peak_mb']:.0f} |"
        )
    return "\n".join(lines) + "\n"


def write(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    machine = {"platform": platform.platform(), "cores": os.cpu_count()}
    (folder / "results.json").write_text(json.dumps({**machine, "workloads": results}, indent=1))
    (folder / "results.md").write_text("\n".join(table(*item) for item in results.items()))
    chart(results).savefig(folder / "results.png", dpi=110)


def chart(results):
    times = {name: _times(result) for name, result in results.items()}
    heights = [len(bars) + 2 for bars in times.values()]
    figure = Figure((7.5, 0.26 * sum(heights) + 0.3), layout="constrained")
    panels = figure.subplots(len(times), squeeze=False, height_ratios=heights)[:, 0]
    for panel, (name, bars) in zip(panels, times.items(), strict=True):
        colours = ["#0072b2" if label.startswith("jaxdl") else "#b0b0b0" for label in bars]
        drawn = panel.barh(list(bars), list(bars.values()), color=colours)
        panel.bar_label(drawn, [f"{_short(ms)} ms" for ms in bars.values()], padding=3)
        panel.set_title(f"{name} (shorter is faster)", loc="left", fontsize="medium")
        panel.invert_yaxis()
        panel.margins(x=0.15)
        panel.set_xticks([])
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def _times(results):
    return {name: result["median_ms"] for name, result in results.items() if "median_ms" in result}


def _relative(results):
    times = _times(results)
    return {name: ms / next(iter(times.values())) for name, ms in times.items()}


def _short(ms):
    return f"{ms:.0f}" if ms >= 100 else f"{ms:.3g}"
