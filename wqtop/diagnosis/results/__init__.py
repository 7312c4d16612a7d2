"""Work that stops at results: tasks end, but fail or are sent again."""
