"""The proof behind a verdict, in figures and in words. The screen and the reports show the same."""
