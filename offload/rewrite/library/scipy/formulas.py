"""Functions of `scipy.special` in terms of offload's own maths, for devices. Each takes and gives float64."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _is_pole(x: Any) -> Any:
    return x <= 0 and x == np.floor(x)


def _gamma(x: Any) -> Any:
    if abs(x) < 1e-20:
        return 1.0 / x
    return np.nan if _is_pole(x) else np.inf if x > 171.6243769563027 else math.gamma(x)


def _gammaln(x: Any) -> Any:
    return x if np.isinf(x) else np.inf if _is_pole(x) or x > 2.556348e305 else math.lgamma(x)


def _rel_entr(x: Any, y: Any) -> Any:
    if not (x > 0 and y > 0):
        return np.nan if x != x or y != y else 0.0 if x == 0 and y >= 0 else np.inf
    if 0.5 < x / y < 2:
        return x * np.log1p((x - y) / y)
    return x * (np.log(x / y) if 2.0**-1022 < x / y < np.inf else np.log(x) - np.log(y))


FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("cbrt", "exp2", "expm1", "log1p")},
    "boxcox": lambda x, power: np.log(x) if abs(power) < 1e-19 else np.expm1(power * np.log(x)) / power,
    "entr": lambda x: -np.inf if x < 0 else 0.0 if x == 0 else -x * np.log(x),
    "erf": math.erf,
    "erfc": math.erfc,
    "exp10": lambda x: np.power(10.0, x),
    "expit": lambda x: 1.0 / (1.0 + np.exp(-x)),
    "exprel": lambda x: 1.0 if x == 0 else np.inf if x > 717 else np.expm1(x) / x,
    "gamma": _gamma,
    "gammaln": _gammaln,
    "huber": lambda delta, r: np.inf if delta < 0 else 0.5 * r * r if abs(r) <= delta else delta * (abs(r) - delta / 2),
    "log_expit": lambda x: x - np.log1p(np.exp(x)) if x < 0 else -np.log1p(np.exp(-x)),
    "logit": lambda x: np.log(x / (1 - x)) if x < 0.3 or x > 0.65 else np.log1p(2 * x - 1) - np.log1p(1 - 2 * x),
    "ndtr": lambda x: 0.5 * math.erfc(-x * 0.7071067811865476),
    "rel_entr": _rel_entr,
    "xlog1py": lambda x, y: 0.0 if x == 0 and y == y else x * np.log1p(y),
    "xlogy": lambda x, y: 0.0 if x == 0 and y == y else x * np.log(y),
}
