"""Suites that vendors run, their verification, and the ranking of offers. Private."""
