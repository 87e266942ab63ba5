"""Meters inside a node. Agents import these, so they import little."""
