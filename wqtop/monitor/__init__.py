"""What to ask when, and what to remember. Produces Snapshots."""
