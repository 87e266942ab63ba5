"""READEX's design-time analysis: the best configuration for each region. Private."""
