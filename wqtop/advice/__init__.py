"""What to type: commands and settings, for an engine, an application and a machine."""
