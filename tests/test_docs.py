import re
from pathlib import Path

import jax
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]


def pages(opening):
    """For each page with blocks that open like this, their code."""
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        if blocks := re.findall(rf"```{opening}\n(.*?)```", path.read_text("utf-8"), re.DOTALL):
            marks = [pytest.mark.slow] * ("Downloads" in opening)
            yield pytest.param("\n".join(blocks), id=path.name, marks=marks)


@pytest.mark.parametrize("code", [*pages("python"), *pages(r'python title="Downloads[^"]*"')])
@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # Keras's.
def test_the_code_on_the_page_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with jax.numpy_rank_promotion("allow"):  # As for users. Keras relies on it.
        exec(code, {})
    pyplot.close("all")
