"""The report on runs: one, a campaign, or several machines."""
