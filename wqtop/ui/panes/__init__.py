"""One file for each pane."""
