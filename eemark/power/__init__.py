"""Runtimes, clock controls and the restore journal. Private."""
