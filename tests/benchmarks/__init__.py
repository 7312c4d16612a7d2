"""Measures wqtop against its speed targets. `wqtop/docs/performance.md` has the methods and the figures."""
