"""A row for each task of a run: from its logs, and from what its application says of the tasks that failed."""
