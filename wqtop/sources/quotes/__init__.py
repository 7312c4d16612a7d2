"""A run's own words: where they are, which of them tell, and the exceptions that they show."""
