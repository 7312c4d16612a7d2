"""Pure functions: readings in, findings out."""
