"""The result format, its scores and its store. Private."""
