"""What mapbench costs, as ratios within one run."""
