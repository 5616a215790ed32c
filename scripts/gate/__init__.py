"""Budgets, and the verdict on results."""
