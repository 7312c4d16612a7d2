"""From readings to one `Run`. Only this package knows which source told what."""
