"""Meters that are reached over a network, a cable or another program."""
