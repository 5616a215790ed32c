"""Whether mapbench is right, on generated programs and on real ones."""
