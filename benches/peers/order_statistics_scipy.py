"""The mean of a normal maximum and the variance of a normal median, by SciPy's `order_statistic`.

Prints each value, and the seconds that the quickest of twenty runs took.
"""

import timeit

from scipy import stats


def maximum() -> float:
    return float(stats.order_statistic(stats.Normal(), r=10, n=10).mean())


def median() -> float:
    return float(stats.order_statistic(stats.Normal(), r=6, n=11).variance())


for work in (maximum, median):
    print(f"{work():.15f} seconds {min(timeit.repeat(work, number=1, repeat=20)):.6f}")
