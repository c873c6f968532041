"""Checks of arguments, with errors that name the argument and its value."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

type RandomState = int | np.random.Generator | None


def _span(low: float, high: float) -> str:
    return f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"


def whole_number(name: str, value: object, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number {_span(low, high)}, not {value!r}")
    return int(value)


def real_number(name: str, value: object, low: float, high: float = math.inf) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number {_span(low, high)}, not {value!r}")
    return float(value)


def one_of[T](name: str, value: T, choices: Collection[object]) -> T:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def generator(random_state: RandomState) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except TypeError, ValueError:
        raise ValueError(
            "random_state must be None, a whole number of at least 0 or a numpy Generator, "
            f"not {random_state!r}"
        ) from None


def seed_from(random_state: RandomState) -> int:
    """One seed for the core, which keys all its streams from it."""
    return int(generator(random_state).integers(2**63))
