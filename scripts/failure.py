"""Failures that end a command with a message, and the exit statuses."""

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
