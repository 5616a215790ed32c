"""A memory cgroup in an emulated guest judges the footprint."""
