"""The named workloads. A contender imports its own library, so each can run without the others."""

from benchmarks.workloads import (
    cnn,
    cross_entropy,
    host,
    inference,
    kernels,
    memory,
    optimizer,
    small_fit,
    small_sweep,
    wide_deep,
)

WORKLOADS = {
    name: workload
    for module in (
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
    )
    for name, workload in module.WORKLOADS.items()
}
