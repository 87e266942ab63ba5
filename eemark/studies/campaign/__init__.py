"""Campaigns: workloads by runtimes by swept values, repeated in shuffled blocks."""
