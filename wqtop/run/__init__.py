"""From readings to one `Run`: what was observed, its history, and the one merge."""
