"""From a profile's text to each rank's plan. Private."""
