"""Work that stops at running tasks: they hang, or crawl."""
