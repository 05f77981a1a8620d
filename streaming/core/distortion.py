"""Lens distortion, by the models of the RealSense SDK and of ROS."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, FiniteFloat, model_validator

from handcue.streaming.core.errors import InputError

Coordinates = NDArray[np.floating]
_MODELS_BY_ROS_NAME = {
    "plumb_bob": "brown_conrady",
    "rational_polynomial": "brown_conrady",
    "equidistant": "kannala_brandt4",
}
_COEFFICIENT_COUNT, _RATIONAL_COEFFICIENT_COUNT = 5, 8


class Distortion(BaseModel, frozen=True, extra="forbid"):
    model: Literal["brown_conrady", "inverse_brown_conrady", "rational_polynomial", "kannala_brandt4", "ftheta"]
    coefficients: tuple[FiniteFloat, ...]
    """Five numbers; k1, k2, p1, p2, k3 for Brown-Conrady. `rational_polynomial` adds the divisor's k4, k5, k6."""

    @model_validator(mode="after")
    def _check_coefficient_count(self) -> Self:
        expected_count = _RATIONAL_COEFFICIENT_COUNT if self.model == "rational_polynomial" else _COEFFICIENT_COUNT
        if len(self.coefficients) != expected_count:
            raise ValueError(f"{self.model} takes {expected_count} coefficients, not {len(self.coefficients)}")
        return self

    @classmethod
    def from_name(cls, name: str, coefficients: Sequence[float]) -> Self | None:
        """Take the SDK's or ROS's name of a model. Return None for a lens that does not distort."""
        model = name.strip().lower().replace(" ", "_")
        if model == "none" or not any(coefficients):
            return None
        model, count = _MODELS_BY_ROS_NAME.get(model, model), _COEFFICIENT_COUNT
        # Some drivers call eight coefficients plumb_bob, so their number decides.
        if model == "brown_conrady" and any(coefficients[count:]):
            model, count = "rational_polynomial", _RATIONAL_COEFFICIENT_COUNT
        values = coefficients if any(coefficients[count:]) else [*coefficients, *[0] * count][:count]
        try:
            return cls.model_validate({"model": model, "coefficients": values})
        except ValueError as error:
            raise InputError(
                f"distortion {name!r:.50} {coefficients[:14]} is not supported. Use rectified depth, or give "
                "--intrinsics to ignore the distortion."
            ) from error

    def rotate_clockwise(self) -> Self:
        """Return the distortion of the image after a rotation by 90 degrees."""
        if not self._is_polynomial:
            return self
        k1, k2, p1, p2, *higher_terms = self.coefficients
        return self.model_copy(update={"coefficients": (k1, k2, p2, -p1, *higher_terms)})

    def undistort(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        """Map (pixel - principal point) / focal length to the ray's x / z and y / z."""
        if self._is_polynomial:
            return self._undistort_polynomial(x, y)
        k, distorted_radius = self.coefficients, np.maximum(np.hypot(x, y), 1e-7)
        if self.model == "ftheta":
            radius = np.tan(k[0] * distorted_radius) / np.arctan(2 * np.tan(k[0] / 2))
        else:
            polynomial = np.polynomial.Polynomial([0, 1, 0, k[0], 0, k[1], 0, k[2], 0, k[3]])
            angle, derivative = distorted_radius, polynomial.deriv()
            for _ in range(4):  # Newton's method.
                angle = angle - (polynomial(angle) - distorted_radius) / derivative(angle)
            radius = np.tan(angle)
        return x * radius / distorted_radius, y * radius / distorted_radius

    @property
    def _is_polynomial(self) -> bool:
        return self.model not in ("kannala_brandt4", "ftheta")

    def _undistort_polynomial(
        self, distorted_x: Coordinates, distorted_y: Coordinates
    ) -> tuple[Coordinates, Coordinates]:
        """Fixed-point iteration, as in the SDK and OpenCV. Wide rational lenses converge more slowly."""
        k1, k2, p1, p2, k3, *divisor = self.coefficients
        x, y = distorted_x, distorted_y
        for _ in range(20 if divisor else 10):
            r2 = x * x + y * y
            radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
            if divisor:
                radial = radial / (1 + r2 * (divisor[0] + r2 * (divisor[1] + r2 * divisor[2])))
            u, v = (x * radial, y * radial) if self.model == "inverse_brown_conrady" else (x, y)
            x = (distorted_x - 2 * p1 * u * v - p2 * (r2 + 2 * u * u)) / radial
            y = (distorted_y - 2 * p2 * u * v - p1 * (r2 + 2 * v * v)) / radial
        return x, y
