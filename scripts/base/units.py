"""Quantities as people write them, and as they are shown."""

import re
from fractions import Fraction

from base.failure import BadInput

BYTE_UNITS = {
    "": 1, "b": 1, "byte": 1, "bytes": 1,
    "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12,
    "kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40,
}
TIME_UNITS: dict[str, Fraction | int] = {
    "": 1, "s": 1, "ms": Fraction(1, 10**3), "us": Fraction(1, 10**6), "min": 60,
}
QUANTITY = re.compile(r"\s*\+?([0-9][0-9_]{0,30}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})\s*(\S*)\s*")


def _split(value: object) -> tuple[Fraction, str]:
    text = f"{value:.12f}" if isinstance(value, float) else str(value)
    found = QUANTITY.fullmatch(text)
    if not found or "," in text:
        raise BadInput(f"{value!r} is not a quantity; write one such as \"24 MiB\", "
                       "with a point for decimals and no thousands separators")
    return Fraction(found[1].replace("_", "")), found[2]


def parse_quantity(value: object, metric: str) -> Fraction:
    """A limit on `metric`, in that metric's own unit."""
    number, unit = _split(value)
    if metric.endswith(("_bytes", "_bytes_per_second")):
        size = unit.removesuffix("/s") if metric.endswith("_second") else unit
        factor: Fraction | int | None = BYTE_UNITS.get(size.lower())
        valid = "B, kB, MB, GB, KiB, MiB or GiB"
    elif metric.endswith("_seconds"):
        factor, valid = TIME_UNITS.get(unit.lower()), "s, ms, us or min"
    else:
        factor, valid = (None if unit else 1), "no unit"
    if factor is None:
        raise BadInput(f"unknown unit '{unit}' in {value!r}: {metric} takes {valid}")
    return number * factor


def parse_percentage(value: object) -> Fraction:
    """The share that "5%" stands for. A bare 5 or 0.05 could mean either, so it is refused."""
    number, unit = _split(value)
    if unit != "%":
        raise BadInput(f"{value!r} is not a percentage; write one such as \"5%\"")
    return number / 100


def parse_ratio(value: object) -> Fraction:
    number, unit = _split(value)
    if unit not in ("", "%"):
        raise BadInput(f"unknown unit '{unit}' in {value!r}: write a ratio as 0.5 or \"50%\"")
    return number / 100 if unit else number


def show_bytes(value: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(value) < 1024 or unit == "GiB":
            break
        value /= 1024
    return f"{value:.0f} B" if unit == "B" else f"{value:.1f} {unit}"


def show(value: float, metric: str) -> str:
    if metric.endswith("_bytes"):
        return show_bytes(value)
    if metric.endswith("_bytes_per_second"):
        return show_bytes(value) + "/s"
    if metric.endswith("_seconds"):
        if 0 < abs(value) < 1e-4:
            return f"{value * 1e6:.1f} us" if abs(value) >= 1e-6 else f"{value * 1e9:.0f} ns"
        return f"{value:.2f} s" if abs(value) >= 1 else f"{value * 1000:.1f} ms"
    if metric.endswith("_percent"):
        return f"{value:z.1f}%"
    return f"{value:,.0f}" if value == int(value) else f"{value:,.2f}"


def show_exactly(value: float, metric: str) -> str:
    """For a gate, where the rounded figure and its limit might look the same."""
    if metric.endswith("_bytes") and abs(value) >= 1024:
        return f"{show_bytes(value)} ({value:,.0f} B)"
    return show(value, metric)
