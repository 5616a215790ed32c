"""Stored results: reading, checking and comparing them."""
