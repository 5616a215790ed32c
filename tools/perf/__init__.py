"""Patches, builds, measures and proves real perf."""
