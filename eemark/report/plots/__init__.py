"""The plots of runs and comparisons."""
