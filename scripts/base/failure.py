"""Failures that end a command with a message, and the exit statuses."""

import importlib.util
import sys

OVER_BUDGET = 1
BAD_INPUT = 2
BROKEN_MEASUREMENT = 3


class Failure(Exception):
    status = BAD_INPUT


class BadInput(Failure):
    """Wrong usage, unreadable input or unwritable output."""


class BrokenMeasurement(Failure):
    """Any number produced would be wrong."""

    status = BROKEN_MEASUREMENT


def require(module: str) -> None:
    if not importlib.util.find_spec(module):
        raise BrokenMeasurement(f"{sys.executable} has no {module}; install python3-{module}, "
                                "or set MAPBENCH_PYTHON to a Python that has it")
