"""Measures wqtop against its speed targets. A benchmark's docstring is its method, and is printed with its figures."""
