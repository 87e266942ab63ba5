"""One job, from plan to result. Private."""
