"""Writes table.txt, the outside values against which the arithmetics are tested.

Run `python table.py > table.txt` with mpmath installed.
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.dps = 400


def t_tail(t: Any, df: Any) -> Any:
    half = mp.mpf(0.5)
    if df > 1e4:
        central = mp.hyp2f1(half, (df + 1) / 2, 1.5, -t * t / df)
        return half - t * central / (mp.sqrt(df) * mp.beta(df / 2, half))
    return mp.betainc(df / 2, half, 0, df / (df + t * t), regularized=True) / 2


def quantile(p: Any, tail: Callable[[Any], Any], most_log: int) -> Any:
    def gap(s: Any) -> Any:
        return mp.log(tail(mp.exp(s)) / min(p, 1 - p))

    low, high = mp.mpf(-60), mp.mpf(most_log)
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if gap(middle) > 0 else (low, middle)
    return mp.sign(p - 0.5) * mp.exp(mp.findroot(gap, (low, high), tol=1e-220))


def pgamma(x: Any, a: Any) -> Any:
    front = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1))
    return front * mp.hyp1f1(1, a + 1, x, maxterms=10**7)


def pgamma_upper(x: Any, a: Any) -> Any:
    return mp.gammainc(a, x, regularized=True) if x > 2 * a + 100 else 1 - pgamma(x, a)


def pbeta(x: Any, p: Any, q: Any) -> Any:
    """By the series of positive terms, DLMF 8.17.8."""
    if x > 0.9 or x > 0.5 and x > p / (p + q):
        return 1 - pbeta(1 - x, q, p)
    total, term, n = 0, mp.mpf(1), 0
    while term > total * mp.mpf(10) ** -130:
        total, term, n = total + term, term * x * (p + q + n) / (p + 1 + n), n + 1
    return total * x**p * (1 - x) ** q / (p * mp.beta(p, q))


def inverse(p: Any, law: Callable[[Any], Any], low: float, high: float) -> Any:
    """The root of law(s) = p between the two bounds."""
    low, high = mp.mpf(low), mp.mpf(high)
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if law(middle) < p else (low, middle)
    return mp.findroot(lambda s: law(s) / p - 1, (low, high), tol=1e-105, verify=False)


def qgamma(p: Any, a: Any) -> Any:
    low, high = (mp.log(a) - 0.1, mp.log(a) + 0.01) if a > 1e5 else (-1e4, mp.log(2 * a + 100))
    return mp.exp(inverse(p, lambda s: pgamma(mp.exp(s), a), low, high))


def qbeta(u: Any, p: Any, q: Any) -> Any:
    centre = mp.log(p / q)
    low, high = (centre - 0.1, centre + 0.1) if min(p, q) > 1e4 else (-3000, centre + 5)
    return 1 / (1 + mp.exp(-inverse(u, lambda s: pbeta(1 / (1 + mp.exp(-s)), p, q), low, high)))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Pi": lambda _: +mp.pi,
    "Sqrt": mp.sqrt,
    "Exp": mp.exp,
    "Expm1": mp.expm1,
    "Log": mp.log,
    "Log1p": mp.log1p,
    "Pow": mp.power,
    "Lgamma": mp.loggamma,
    "Digamma": mp.digamma,
    "Factorial": mp.factorial,
    "Choose": mp.binomial,
    "Polygamma": lambda x, n: mp.polygamma(int(n), x),
    "Pt": lambda t, df: t_tail(-t, df) if t < 0 else 1 - t_tail(t, df),
    "Pgamma": pgamma,
    "PgammaUpper": pgamma_upper,
    "Qgamma": qgamma,
    "Pbeta": pbeta,
    "Qbeta": qbeta,
    "Pnorm": mp.ncdf,
    "Qnorm": lambda p: quantile(p, lambda t: mp.ncdf(-t), 20),
    "Qt": lambda p, df: quantile(p, lambda t: t_tail(t, df), 3 if df > 1e4 else 2000),
}

# Region, operation, the largest radius allowed in units of 2^-precision, arguments.
REGIONS = [
    ("the constant", "Pi", 2, "0"),
    ("roots", "Sqrt", 2, "2 0.3 1e300 5e-324 1.5p-5001 1.5p5000"),
    ("ordinary", "Exp", 2, "1 -1 0.3465 0.3466 -0.3466 0.6931471805599453 1e-5 20.5"),
    ("tiny", "Exp", 2, "1e-17 -1e-30 1.5p-5000"),
    ("beyond a double", "Exp", 2, "710 -750 -1e9 123456789.125 1.7e13"),
    ("the end of the range", "Exp", 200, "-7e14 2e13"),
    ("near 0", "Expm1", 3, "1e-3 -7e-6 8e-6 1e-10 -1e-17 1e-19 1e-200 -1.5p-5000"),
    ("ordinary", "Expm1", 5, "0.34 0.35 -0.35 1 -1.04 35.9 36.1 -35.9 -40 1000 -1e9"),
    ("near 1", "Log", 5, "1.0000000000000002 0.9999999999999999 1.001 0.7071 1.4142"),
    ("ordinary", "Log", 5, "0.707 1.4143 2 0.5 0.49 1.5 10 1e-300 5e-324 1.5p-900000000"),
    ("near 0", "Log1p", 3, "1e-3 -1e-10 1e-17 1e-19 -1e-200 1.5p-5000"),
    ("ordinary", "Log1p", 5, "0.28 0.3 -0.3 -0.5 -0.999999 0.8 1e17 1e300 1.5p5000"),
    ("small powers", "Pow", 12, "0.3,2 0.3,7 -0.3,-3 2,0.5 0.3,1.7 7,-0.25"),
    ("large powers", "Pow", 8, "0.37,369999 -1.1,1001 0.63,-629999.5 1.0000001,1e12"),
    ("huge powers", "Pow", 2000, "1.0000000000000002,1e18 -0.9999999999999999,1e17"),
    ("small", "Lgamma", 200, "1e-300 0.001 0.5 3 3.7 9.99"),
    ("a value near 0, with an absolute error", "Lgamma", 600, "1.4616 0.9 2.2"),
    ("large", "Lgamma", 12, "10.5 50.25 171 1025.5 1e6 1e15 1e300"),
    ("everywhere", "Digamma", 100, "1e-300 0.001 0.5 1 2 9.5 10.5 77 1e6 1e300"),
    ("whole", "Factorial", 16, "23 170 171 1024 1025 5000 1e6 1e12"),
    ("fractional", "Factorial", 200, "-0.999999 -0.5 0.1 3.3 15.7 100.1 1000000.3"),
    ("whole", "Choose", 48, "100,50 1000,3 2000,1000 1e6,4e5 1e9,7 -5,40"),
    ("huge n: a few ulps for each factor", "Choose", 512, "1e17,100 1e17,500"),
    ("real", "Choose", 300, "0.5,3 0.5,40 7.3,30 -0.5,1000 -1e-12,5000 1000099.5,100"),
    ("a factor near 0", "Choose", 300, "99.000000000001,100 98.999999999999,100"),
    ("centre", "Pnorm", 300, "1e-20 0.3 -0.3 -1 -1.5 1.5 -1.51 -2.1 2.5 9"),
    ("lower tail", "Pnorm", 32, "-3.1 -8.3 -37.7 -100.1 -12345.678"),
    ("centre", "Qnorm", 200, "0.5000000001 0.4 0.25 0.2 0.07 0.05 0.975"),
    ("tails", "Qnorm", 16, "1e-5 0.999999999999 1e-300 1.5p-900000000"),
    ("few", "Qt", 900, "0.975,1 0.975,2 0.6,3 0.9,4.5 0.01,19 0.93,21 1e-10,7 0.3,0.5"),
    ("many", "Qt", 200, "0.975,1000 0.975,1e6 0.975,1e7 0.6,1e15 1e-20,1e15 0.1,1e9"),
    ("heavy tails", "Qt", 30000, "1e-100,2.5 0.3,0.01 0.975,0.01 0.4999,0.001"),
    ("between nodes", "Pnorm", 64, "-0.0624 -0.0626 -0.93 -1.06 -5.56 -12.31 -15.94 -15.999"),
    ("everywhere", "Polygamma", 64, "1e-9,1 0.5,1 1,2 7.3,1 11,3 1e6,1 1e30,2 2.5,12 60,40"),
    ("everywhere", "Pt", 2048, "1e-9,3 -0.7,1 2.1,9 -2.1,30.5 -1e6,2.5 -5,1e7 3,0.001 -30,200"),
    ("small shapes", "Pgamma", 2048, "1e-300,0.001 0.5,0.001 1,0.5 2,0.5 0.1,3 3,3 9,2.5"),
    ("large shapes", "Pgamma", 2048, "80,100 5,1000.5 1e4,1e4 9.9e6,1e7 1e7,1e7 10003000,1e7"),
    ("small shapes", "PgammaUpper", 2048, "1e-30,0.001 1,0.001 1.4,0.001 1.92,0.5 2,7 5,3"),
    ("far tails", "PgammaUpper", 2048, "700,0.5 1e6,3.25 130,100 10050000,1e7"),
    ("small shapes", "Qgamma", 2048, "0.3,0.001 0.999,0.001 0.95,0.5 0.5,1 0.025,4.5 1e-300,3"),
    ("large shapes", "Qgamma", 2048, "0.999999999999,2 0.975,500 1e-100,1e7 0.6,1e7"),
    ("small shapes", "Pbeta", 2048, "0.3,0.5,0.5 0.7,2,3 0.01,0.001,0.001 0.999,5,0.001 0.4,7.5,2.2"),
    ("uneven shapes", "Pbeta", 2048, "1e-7,0.5,1e7 3e-6,20,1e7 0.999999,1e7,2.5 1e-200,3,4"),
    ("large shapes", "Pbeta", 2048, "0.3,3e6,7e6 0.29,3e6,7e6 0.41,2000,3000 0.1,200.5,300"),
    ("everywhere", "Qbeta", 2048, "0.025,3,8 0.975,4,7 0.3,0.001,0.001 1e-200,2.5,3 0.9,0.5,1e7"),
    ("large shapes", "Qbeta", 2048, "0.01,3e4,7e4 0.7,200,300"),
]


def argument(text: str) -> Any:
    double, _, scale = text.partition("p")
    return mp.ldexp(float(double), int(scale or 0))


print(f"# Written by table.py with mpmath {mp.__version__} at {mp.mp.dps} digits.")
print("# Operation, radius allowed, arguments (doubles; xpk is x 2^k), then m and k:")
print("# the value is m 2^k / 10^90, with m rounded down.")
for region, op, units, cases in REGIONS:
    print(f"# {op}: {region}")
    for case in cases.split():
        mantissa, scale = mp.frexp(FUNCTIONS[op](*map(argument, case.split(","))))
        print(op, units, case, int(mp.floor(mantissa * 10**90)), scale)
