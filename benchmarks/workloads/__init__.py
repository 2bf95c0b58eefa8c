"""The named workloads. A contender imports its own library, so each can run without the others."""

from benchmarks.workloads import (
    cnn,
    cross_entropy,
    features,
    host,
    inference,
    kernels,
    machine,
    memory,
    optimizer,
    small_fit,
    small_sweep,
    wide_deep,
)

WORKLOADS = {
    name: workload
    for module in (
        machine,
        cnn,
        inference,
        wide_deep,
        small_fit,
        small_sweep,
        optimizer,
        cross_entropy,
        host,
        kernels,
        memory,
        features,
    )
    for name, workload in module.WORKLOADS.items()
}
