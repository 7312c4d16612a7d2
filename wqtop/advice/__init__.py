"""What to type or change: commands and cures, for an engine, an application and a machine."""
