"""Reads the logs that a manager writes. `Follower` is the way in; `docs/logs.md` says what is taken from them."""
