"""P[sum(Y) >= 2400] for 1,000 Poisson-gamma subjects, by convolution in NumPy and SciPy.

One subject's mass is taken as given. The transform is quick but loses a far tail to rounding, and
direct convolution keeps it. Prints each method's relative error and its least time.
"""

import timeit
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.signal import fftconvolve
from scipy.stats import nbinom

Array = NDArray[np.float64]
SUBJECTS, TOTAL = 1000, 2400


def tail(convolve: Callable[[Array, Array], Array]) -> float:
    """Doubles the subjects, keeping the totals up to twice the one asked for."""
    one = nbinom.pmf(np.arange(100), 2, 0.5)
    law = one
    for bit in f"{SUBJECTS:b}"[1:]:
        law = convolve(law, law)[: 2 * TOTAL]
        if bit == "1":
            law = convolve(law, one)[: 2 * TOTAL]
    return float(law[TOTAL:].sum())


truth = float(nbinom.sf(TOTAL - 1, 2 * SUBJECTS, 0.5))
for name, method in [("direct", np.convolve), ("transform", fftconvolve)]:
    seconds = min(timeit.repeat(lambda: tail(method), number=1, repeat=50))  # noqa: B023
    print(f"{name} error {abs(tail(method) / truth - 1):.0e} seconds {seconds:.5f}")
