"""Slow checks, repeated only for what has changed."""
