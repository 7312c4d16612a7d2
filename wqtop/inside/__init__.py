"""What `wqtop --run` puts into the application's own Python, which has no wqtop: it uses the standard library alone."""
