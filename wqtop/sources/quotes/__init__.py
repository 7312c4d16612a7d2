"""Quotes from a run's logs and outputs: finding the text, picking its lines, and counting its exceptions."""
