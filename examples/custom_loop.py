"""A hand-written training loop, with a layer and a loss of one's own."""

import jax
import jax.numpy as jnp
from flax import linen
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

from jaxdl import metrics, nn, optim, preprocessing

QUANTILES = jnp.array([[0.1, 0.5, 0.9]])


class GatedUnit(linen.Module):
    """A dense layer whose outputs are each scaled by a learned gate."""

    features: int

    @linen.compact
    def __call__(self, x):
        values = nn.Dense(self.features, kernel_regularizer=nn.l2(1e-3))(x)
        gates = nn.Dense(self.features, activation="sigmoid", kernel_constraint=nn.MaxNorm(1.0))(x)
        return values * gates


def pinball_loss(predictions, targets):
    """Least when each prediction is its quantile of the target."""
    errors = targets[:, None] - predictions
    return jnp.maximum(QUANTILES * errors, (QUANTILES - 1) * errors).mean(-1)


x, y = load_diabetes(return_X_y=True)
x, x_test, y, y_test = train_test_split(x, y / 100, random_state=0)
scaler = preprocessing.StandardScaler().fit(x)
model, optimizer = linen.Sequential([GatedUnit(8), nn.Dense(3)]), optim.adam(1e-2)


@jax.jit
def step(params, opt_state, x, y):
    x = scaler.transform(x)

    def objective(params):
        predictions, collections = model.apply({"params": params}, x, mutable="losses")
        return pinball_loss(predictions, y).mean() + nn.penalty(collections)

    loss, grads = jax.value_and_grad(objective)(params)
    updates, opt_state = optimizer.update(grads, opt_state, params)
    params = nn.constrain(model, {"params": optim.apply_updates(params, updates)}, x)
    return params, opt_state, loss


params = model.init(jax.random.key(0), x)["params"]
opt_state = optimizer.init(params)
for number in range(1, 151):
    params, opt_state, loss = step(params, opt_state, x, y)
    if number % 50 == 0:
        print(f"Step {number}: loss {loss:.4f}")

low, median, high = model.apply({"params": params}, scaler.transform(x_test)).T
print(f"Test MAE of the median: {metrics.MAE()(median, y_test):.4f}")
print(f"Share inside the 80% interval: {((low <= y_test) & (y_test <= high)).mean():.4f}")
