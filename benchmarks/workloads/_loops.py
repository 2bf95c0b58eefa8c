"""Each library's training loop in its best ordinary form, shared by the workloads."""

from benchmarks.measure import Stopwatch


def time_fit(model, data, steps, check, **options):
    """Epochs of `jaxdl.fit`. `check(first epoch's loss)` gives the numbers to compare."""
    import jaxdl

    watch = Stopwatch(steps)

    def stop(event):
        event.stop = watch.lap()

    trained = jaxdl.fit(model, data, epochs=1000, callbacks=[stop], verbose=False, **options)
    return watch.measurement(check(trained.history["loss"][0]))


def time_keras_fit(model, data, steps, check, **options):
    import keras

    watch = Stopwatch(steps)

    def stop(epoch, logs):
        model.stop_training = watch.lap()

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=stop)]
    history = model.fit(*data, epochs=1000, callbacks=callbacks, verbose=0, **options)
    return watch.measurement(check(history.history["loss"][0]))


def flax_step(model, optimizer, loss):
    """One jitted step with donation, on the state (variables, optimizer state)."""
    import jax
    import optax

    def step(state, batch):
        variables, opt_state = state

        def objective(params):
            outputs, stats = model.apply(
                variables | {"params": params}, batch[0], train=True, mutable="batch_stats"
            )
            return loss(outputs, batch[1]).mean(), stats

        (value, stats), grads = jax.value_and_grad(objective, has_aux=True)(variables["params"])
        updates, opt_state = optimizer.update(grads, opt_state, variables["params"])
        params = optax.apply_updates(variables["params"], updates)
        return ({**stats, "params": params}, opt_state), {"loss": value}

    return jax.jit(step, donate_argnums=0)


def jax_epoch(step, state, batches):
    """A function that runs `step` over the batches once more, and returns the mean loss."""
    import jax

    batches = jax.device_put(batches)

    def epoch():
        nonlocal state
        losses = []
        for batch in batches:
            state, logs = step(state, batch)
            losses.append(logs["loss"])
        jax.block_until_ready(state)
        return sum(jax.device_get(losses)) / len(losses)

    return epoch


def torch_device():
    import torch

    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def torch_epoch(forward, optimizers, loss, batches):
    def epoch():
        total = 0
        for x, y in batches:
            value = loss(forward(x), y)
            value.backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            total += value.detach()
        return total.item() / len(batches)

    return epoch
