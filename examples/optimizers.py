"""Plot the paths of six update rules in a ravine and at a saddle."""

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

from jaxdl import optim

OPTIMIZERS = {
    "SGD": optim.sgd(0.04),
    "Momentum": optim.sgd(0.01, momentum=0.9),
    "Nesterov": optim.sgd(0.01, momentum=0.9, nesterov=True),
    "AdaGrad": optim.adagrad(0.4),
    "RMSProp": optim.rmsprop(0.06),
    "Adam": optim.adam(0.12),
}
SURFACES = {
    "Ravine": (lambda x, y: 0.25 * x**2 + 10 * y**2, (-3.5, 1.0)),
    "Saddle": (lambda x, y: 0.25 * x**2 - 0.5 * y**2 + 0.25 * y**4, (-3.5, 0.001)),
}


def path(optimizer, surface, start, steps=100):
    def step(carry, _):
        point, state = carry
        updates, state = optimizer.update(jax.grad(lambda p: surface(*p))(point), state)
        return (optim.apply_updates(point, updates), state), point

    start = jnp.array(start)
    return jax.lax.scan(step, (start, optimizer.init(start)), length=steps)[1]


figure, panels = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
grid = np.meshgrid(np.linspace(-4, 1.5, 200), np.linspace(-1.5, 1.5, 200))
for panel, (title, (surface, start)) in zip(panels, SURFACES.items(), strict=True):
    panel.contour(*grid, surface(*grid), levels=25, colors="0.85", linewidths=0.8)
    for name, optimizer in OPTIMIZERS.items():
        points = path(optimizer, surface, start)
        panel.plot(*points.T, marker="o", markevery=[-1], linewidth=1.3, label=name)
        print(f"{title}, {name}: ends at {surface(*points[-1]):.4f}")
    panel.set(title=f"{title}, 100 steps", xlabel="x", ylabel="y")
panels[0].legend()
figure.savefig("optimizers.png")
