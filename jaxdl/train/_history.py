"""The figures of every epoch."""

from os import PathLike
from typing import Any

from jaxdl._extras import require


class History(dict[str, list[float]]):
    """For "loss", each metric and their "val_" twins, a list with one value an epoch."""

    @property
    def epochs(self) -> int:
        return len(self.get("loss", ()))

    def add(self, logs: dict[str, float]) -> None:
        for name, value in logs.items():
            self.setdefault(name, []).append(value)

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draws one panel for each figure, saves it to `path` if given, and returns the figure."""
        pyplot = require("matplotlib.pyplot", "plot")
        names = [name for name in self if not name.startswith("val_")]
        figure, panels = pyplot.subplots(
            1, len(names), figsize=(4.5 * len(names), 3.5), squeeze=False, layout="constrained"
        )
        for name, panel in zip(names, panels[0], strict=True):
            for key, label in [(name, "training"), (f"val_{name}", "validation")]:
                if key in self:
                    panel.plot(range(1, self.epochs + 1), self[key], marker=".", label=label)
            panel.set(xlabel="epoch", ylabel=name)
            panel.locator_params(axis="x", integer=True)
            panel.legend()
        if path is not None:
            figure.savefig(path)
        return figure


def as_validation(figures: dict[str, float]) -> dict[str, float]:
    return {f"val_{name}": value for name, value in figures.items()}
