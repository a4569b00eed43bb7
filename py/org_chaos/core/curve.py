"""From costs at a few sizes to an order of growth. Whatever noise could explain is never held against a program."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

ORDERS: dict[str, Callable[[int], float]] = {
    "1": lambda n: 1,
    "log n": lambda n: math.log(n + 1),
    "n": lambda n: n,
    "n log n": lambda n: n * math.log(n + 1),
    "n^2": lambda n: n**2,
    "n^3": lambda n: n**3,
}

# Caches and allocators that double make the cost of one item vary. Over a span of sizes, it may rise by the span to
# this power; a fracture also needs it to double.
_LEEWAY = 0.4
_CLEARLY_MORE, _HARDLY_MORE = 2.0, 1.5
_CLEAR, _CLEAR_AT_LARGEST = 2, 4  # A cost stands clear of the noise from this multiple of it.

Standing = Literal["exceeds", "unclear", "within", "flat"]


class Curve(NamedTuple):
    resource: str
    unit: str
    sizes: tuple[int, ...]
    costs: tuple[float, ...]  # Without the start-up.
    start_up: float
    start_up_size: int
    noise: float

    def standing(self, within: str) -> Standing:
        """The largest size is compared with each other one, with the noise counted in the program's favour."""
        *others, (size, cost) = zip(self.sizes, self.costs, strict=True)
        if cost < _CLEAR_AT_LARGEST * self.noise:
            return "flat"
        for smaller, less in others:
            rise = (cost - self.noise) / (less + self.noise) / self._allowed(within, smaller, size)
            if rise > max(_CLEARLY_MORE, (size / smaller) ** _LEEWAY):
                return "exceeds"
        smaller, less = next(((n, c) for n, c in others if c >= _CLEAR * self.noise), others[-1])
        rise = cost / max(less, self.noise) / self._allowed(within, smaller, size)
        if rise > max(_HARDLY_MORE, (size / smaller) ** _LEEWAY):
            return "unclear"
        return "within" if less >= _CLEAR * self.noise and size >= 2 * smaller else "flat"

    @property
    def exponent(self) -> float | None:
        """The slope on logarithmic axes, if two costs stand clear of the noise."""
        points = [(n, cost) for n, cost in zip(self.sizes, self.costs, strict=True) if cost >= _CLEAR * self.noise]
        if len(points) < 2:
            return None
        from statistics import linear_regression

        return linear_regression([math.log(n) for n, _ in points], [math.log(cost) for _, cost in points]).slope

    def projected(self, factor: int) -> float | None:
        exponent = self.exponent
        return None if exponent is None else self.start_up + self.costs[-1] * float(factor ** max(exponent, 0))

    def _allowed(self, within: str, smaller: int, size: int) -> float:
        order = ORDERS[within]
        taken_out = 0 if within == "1" else order(self.start_up_size)
        return (order(size) - taken_out) / (order(smaller) - taken_out)
