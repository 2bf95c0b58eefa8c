"""Results as a Markdown table, JSON and a chart."""

import json
import os
import platform

from matplotlib.figure import Figure

from benchmarks.workloads import WORKLOADS, machine

COLUMNS = ["ms (range)", "Relative time", "Of the limit", "First call, s", "Compile, s", "Peak MB"]


def table(name, results):
    lines = [
        f"**{name}**: {WORKLOADS[name].description}\n",
        f"| Contender | {' | '.join(COLUMNS)} |",
        "|---|" + "--:|" * len(COLUMNS),
    ]
    lines += [f"| {' | '.join(cells)} |" for cells in rows(name, results)]
    return "\n".join(lines) + "\n"


def rows(name, results):
    flops, bandwidth = _rates(results)
    least_ms = 1e3 * max(WORKLOADS[name].flops / flops, WORKLOADS[name].bytes / bandwidth)
    for contender, result in results[name].items():
        if "not_run" in result:
            yield [contender, f"not run: {result['not_run']}", *[""] * (len(COLUMNS) - 1)]
            continue
        median, low, high = map(_short, (result["median_ms"], *result["range_ms"]))
        yield [
            contender,
            f"{median} ({low}-{high})",
            f"{_relative(results[name])[contender]:.2f}",
            f"{least_ms / result['median_ms']:.0%}" if least_ms else "",
            f"{result['first_s']:.1f}",
            f"{result['compile_s']:.1f}" if result["compile_s"] else "",
            f"{result['peak_mb']:.0f}",
        ]


def limits(results):
    flops, bandwidth = _rates(results)
    return (
        f"Matrix products reach {flops / 1e9:.0f} GFLOP/s, and memory {bandwidth / 1e9:.0f} GB/s."
    )


def _rates(results):
    seconds = {name: results[name]["JAX"]["median_ms"] / 1e3 for name in machine.WORKLOADS}
    return (
        WORKLOADS["matrix_product"].flops / seconds["matrix_product"],
        WORKLOADS["memory_bandwidth"].bytes / seconds["memory_bandwidth"],
    )


def write(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    host = {"platform": platform.platform(), "cores": os.process_cpu_count()}
    (folder / "results.json").write_text(json.dumps({**host, "workloads": results}, indent=1))
    compared = {name: each for name, each in results.items() if name not in machine.WORKLOADS}
    tables = [table(name, results) for name in compared]
    (folder / "results.md").write_text("\n".join([*tables, limits(results), ""]))
    chart(compared).savefig(folder / "results.png", dpi=110)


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
