"""Tells whether a formula about a sample of independent subjects is true.

>>> import latentcheck as lc
>>> model = lc.Model("y ~ poisson(rate)", m=30, let={"rate": 2})
>>> model.eval("Var[mean(y)]").fraction
Fraction(1, 15)
>>> model.check("Var[mean(y)] == rate / m").verdict
'holds'
"""

from . import _native
from .commands import Model, assert_holds, check, estimate_mean, estimate_risk, estimate_species, estimate_sum, study
from .errors import Error, Fault, Infinite, InputError, NoAnswer, NoAnswerWarning, OutOfReach, Undefined
from .result import Result

__version__ = _native.VERSION
__all__ = [
    "Error",
    "Fault",
    "Infinite",
    "InputError",
    "Model",
    "NoAnswer",
    "NoAnswerWarning",
    "OutOfReach",
    "Result",
    "Undefined",
    "assert_holds",
    "check",
    "estimate_mean",
    "estimate_risk",
    "estimate_species",
    "estimate_sum",
    "study",
]
