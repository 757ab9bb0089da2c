"""The dueling kernels by name, the default first."""

from collections.abc import Callable

from interleave.policies.dueling import (
    auto,
    auto_wide,
    borda_racing,
    dts,
    low_regret,
    merge_dts,
    rcs,
    rmed,
    rucb,
    self_sparring,
    uniform,
)
from interleave.policies.kernel import Kernel

KERNELS: dict[str, Kernel] = {
    "auto": auto.KERNEL,
    "low-regret": low_regret.KERNEL,
    "uniform": uniform.KERNEL,
    "rucb": rucb.KERNEL,
    "rcs": rcs.KERNEL,
    "rmed1": rmed.RMED1,
    "rmed2": rmed.RMED2,
    "dts": dts.DTS,
    "dts-plus": dts.DTS_PLUS,
    "merge-dts": merge_dts.KERNEL,
    "self-sparring": self_sparring.KERNEL,
    "borda-racing": borda_racing.KERNEL,
}

# What a policy does where a page may merge up to so many rankers, more than two. Its picks are
# (row, n): the first n entries of the row. The other policies go on picking pairs.
WIDE_KERNELS: dict[str, Callable[[int], Kernel]] = {
    "auto": auto_wide.kernel,
    "uniform": uniform.wide_kernel,
}
