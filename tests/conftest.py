import jax
import pytest


@pytest.fixture
def compilations():
    """A list that grows by one whenever XLA compiles something."""
    seen = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    jax.jit(lambda: 0)()
    assert seen, "JAX no longer reports compilations under this name"
    seen.clear()
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def torch():
    """Too large for the `test` extra. `.ci/run` installs it."""
    return pytest.importorskip("torch")
