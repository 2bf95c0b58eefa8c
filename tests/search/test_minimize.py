import itertools
import json
import math
import subprocess
import sys
from functools import partial

import numpy as np
import optuna
import pytest
from matplotlib import pyplot

from jaxdl import search

minimize = partial(search.minimize, verbose=False)
NAMED = ["random", "genetic", "annealing", "controller"]
SPACE = {
    "rate": search.LogUniform(1e-4, 1),
    "shift": search.Uniform(-2, 3),
    "depth": search.IntRange(0, 20, step=2),
    "shape": search.Choice([abs, None, (1, 2), "=text"]),
}


def bowl(p):
    numbers = (math.log10(p["rate"]) + 3) ** 2 + (p["shift"] - 2) ** 2 + abs(p["depth"] - 14) / 4
    return numbers + (p["shape"] != (1, 2))


def strategy(name, seed=0):
    return optuna.samplers.TPESampler(seed=seed) if name == "optuna" else name


def record(study):
    return [(trial.number, trial.params, trial.value, trial.status) for trial in study.trials]


@pytest.mark.parametrize("name", [*NAMED, "optuna"])
def test_a_strategy_is_seeded_and_stays_in_the_space(name):
    first, again, other = (
        minimize(bowl, SPACE, strategy=strategy(name, seed), trials=30, seed=seed)
        for seed in (0, 0, 1)
    )
    assert record(first) == record(again) != record(other)
    assert first.best.value == min(trial.value for trial in first.trials) == bowl(first.best.params)
    for p in (trial.params for trial in first.trials):
        assert [type(p[key]) for key in ("rate", "shift", "depth")] == [float, float, int]
        assert (1e-4 <= p["rate"] <= 1, -2 <= p["shift"] <= 3, p["depth"] % 2) == (True, True, 0)


@pytest.mark.parametrize("name", NAMED[1:])
def test_a_strategy_beats_random_search_whatever_the_scale(name):
    def best(name, seed, scale=1):
        return minimize(lambda p: scale * bowl(p), SPACE, strategy=name, trials=200, seed=seed).best

    ours, random = ([best(each, seed).value for seed in range(3)] for each in (name, "random"))
    assert np.median(ours) < np.median(random) / 3
    assert best(name, 0, 2.0**-30).value == ours[0] * 2.0**-30


def test_the_controller_learns_a_decision_that_depends_on_the_one_before():
    controller = search.Controller({name: list("abcd") for name in "xy"} | {"z": SPACE["shift"]})
    study = minimize(lambda p: p["x"] != p["y"], controller.space, strategy=controller, trials=400)
    assert np.mean([trial.value for trial in study.trials[-50:]]) < 0.2  # By chance, 0.75.


def test_better_members_have_more_children():
    genetic = search.Genetic({name: list(range(50)) for name in "abcdefgh"}, population=4)
    for rank in range(9):
        genetic.tell(dict.fromkeys("abcdefgh", rank), rank)
    genes = np.bincount([gene for _ in range(400) for gene in genetic.ask().values()])
    assert genes[0] > genes[1] > genes[2] > genes[3] > genes[4:].max()


def test_annealing_climbs_while_hot_and_not_once_cold():
    space = {name: [0, 1] for name in "abcdefghijk"}

    def climbs(told, seed):
        annealing = search.Annealing(space, seed, trials=100, temperature=(2, 0.01))
        for _ in range(told):
            annealing.tell(dict.fromkeys("abcdefghijk", 0), 0)
        annealing.tell(dict.fromkeys("abcdefghijk", 1), 1)
        return sum(annealing.ask().values()) > 5

    # A typical rise is accepted with probability exp(-1 / temperature).
    hot = np.mean([climbs(5, seed) for seed in range(300)])
    assert hot == pytest.approx(math.exp(-1 / (2 * 0.005**0.05)), abs=0.1)
    assert not any(climbs(100, seed) for seed in range(40))


def test_random_draws_are_uniform_on_their_scale():
    trials = minimize(lambda _: 0, SPACE, trials=2000).trials
    assert np.mean([t.params["rate"] < 1e-3 for t in trials]) == pytest.approx(0.25, abs=0.03)
    assert np.mean([t.params["depth"] == 20 for t in trials]) == pytest.approx(1 / 11, abs=0.02)


def test_a_grid_tries_each_combination_once():
    space = {"a": search.LogUniform(0.01, 1, points=3), "b": range(9, 0, -4), "c": [True, 1]}
    for trials in (None, 100):
        tried = [
            t.params.values()
            for t in minimize(lambda _: 0, space, strategy="grid", trials=trials).trials
        ]
        want = itertools.product([0.01, 0.1, 1.0], [1, 5, 9], [True, 1])
        assert sorted(map(repr, map(tuple, tried))) == sorted(map(repr, want))


def test_a_strategy_of_ones_own():
    class Countdown:
        def __init__(self):
            self.left, self.told = [3, 2, 1], []

        def ask(self):
            return {"n": self.left.pop()} if self.left else None

        def tell(self, params, value):
            self.told.append((params["n"], value))

    minimize(lambda p: 1 / (p["n"] - 2), {"n": range(5)}, strategy=(own := Countdown()))
    assert own.told == [(1, -1), (2, math.inf), (3, 1)]
    with pytest.raises(ValueError, match=r"gave \{'n': 1\}, which is not in"):
        minimize(lambda _: 0, {"n": [7]}, strategy=Countdown())


@pytest.mark.parametrize("name", [*NAMED, "optuna"])
def test_failed_trials_rank_last_with_their_reasons(name):
    def fragile(p):
        return (
            math.nan if p["shift"] < -1 else -math.inf if p["shift"] < 0 else 1 / (p["depth"] > 4)
        )

    study = minimize(fragile, SPACE, strategy=strategy(name), trials=60)
    failed = [trial for trial in study.trials if trial.status == "failed"]
    assert failed == [t for t in study.trials if t.params["shift"] < 0 or t.params["depth"] <= 4]
    assert study.ranked[-len(failed) :] == failed
    assert study.best.value == 1
    assert {t.reason.split(":")[0] for t in failed} <= {"ZeroDivisionError", "FloatingPointError"}


def test_if_all_fail_it_is_an_error_and_the_mended_call_starts_afresh(tmp_path):
    with pytest.raises(RuntimeError, match=r"All 3 trials failed.*KeyError: 'typo'") as caught:
        minimize(lambda p: p["typo"], SPACE, trials=3, directory=tmp_path)
    assert isinstance(caught.value.__cause__, KeyError)
    assert len(minimize(lambda p: p["typo"], {"typo": [1, 2]}, directory=tmp_path).trials) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: minimize(bowl, {}), "at least one option"),
        (lambda: minimize(bowl, {"x": (0, 1)}), "'x' must be a Uniform"),
        (lambda: minimize(bowl, SPACE, strategy="grid"), "point count for 'rate'"),
        (lambda: minimize(bowl, SPACE, strategy="tpe"), "strategy must be one of"),
        (lambda: minimize(bowl, SPACE, trials=0), "trials must be"),
        (lambda: search.Uniform(1, 0), "low must be below high"),
        (lambda: search.Uniform(0, math.inf), "finite"),
        (lambda: search.LogUniform(0, 1), "low must be positive"),
        (lambda: search.IntRange(5, 1), "low <= high"),
        (lambda: search.Choice([]), "at least one value"),
        (lambda: search.Choice("relu"), "list of values"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", [*NAMED, "optuna"])
def test_an_interrupted_study_goes_on_as_if_it_had_not_been(name, tmp_path):
    calls = []

    def objective(p):
        calls.append(p)
        if len(calls) == 24:
            raise KeyboardInterrupt
        return bowl(p) / (p["depth"] != 4)

    def run(**options):
        return minimize(objective, SPACE, strategy=strategy(name), trials=40, **options)

    with pytest.raises(KeyboardInterrupt):
        run(directory=tmp_path)
    resumed = run(directory=tmp_path)
    assert len(calls) == 41
    assert record(resumed) == record(run())


def test_a_killed_study_repeats_no_trial(tmp_path):
    script = """
import os, sys
from jaxdl import search
def objective(p):
    print(p["n"], flush=True)
    return os._exit(9) if p["n"] == int(sys.argv[1]) else p["n"]
search.minimize(objective, {"n": range(8)}, strategy="grid", directory="study", verbose=False)
"""
    runs = [
        subprocess.run([sys.executable, "-c", script, n], cwd=tmp_path, capture_output=True)
        for n in "39"
    ]
    assert [run.returncode for run in runs] == [9, 0]
    assert sorted(b"".join(run.stdout for run in runs).decode().split()) == list("012334567")


def test_another_study_or_a_damaged_one_is_refused_and_kept(tmp_path):
    run = partial(minimize, bowl, trials=2, directory=tmp_path)
    run(SPACE)
    with pytest.raises(ValueError, match="space shift high was 3 and is now 4"):
        run(SPACE | {"shift": search.Uniform(-2, 4)})
    with pytest.raises(ValueError, match="seed was 0 and is now 1"):
        run(SPACE, seed=1)
    assert len(run(SPACE, trials=5).trials) == 5
    (tmp_path / "trial-00001.json").write_text("{")
    with pytest.raises(ValueError, match=r"trial-00001\.json is damaged"):
        run(SPACE)
    header = json.loads((tmp_path / "study.json").read_text())
    (tmp_path / "study.json").write_text(json.dumps(header | {"format": 2}))
    with pytest.raises(ValueError, match="needs a newer jaxdl"):
        run(SPACE)


def test_a_study_reports(capsys, tmp_path):
    study = search.minimize(lambda p: 6 / p["value"], {"value": range(4)}, strategy="grid")
    printed = capsys.readouterr().out
    assert "(value=3): 2, best so far" in printed
    assert "(value=0): failed with ZeroDivisionError" in printed
    lines = str(study).splitlines()
    assert lines[2].split()[1:] == ["2", "3", "complete"]
    assert lines[-1] == "3 complete, 1 failed"
    frame = study.to_frame().sort_values("value")
    assert frame["value_"].tolist() == [3, 2, 1, 0]
    figure = study.plot(tmp_path / "study.png")
    assert figure.axes[0].lines[-1].get_ydata()[-1] == 2
    pyplot.close(figure)


def test_lambdas_in_another_order_are_another_space(tmp_path):
    options = [lambda: 1.5, lambda: 2.5]
    minimize(lambda p: p["f"](), {"f": options}, directory=tmp_path)
    with pytest.raises(ValueError, match="space f was"):
        minimize(lambda p: p["f"](), {"f": options[::-1]}, directory=tmp_path)
