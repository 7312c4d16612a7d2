"""Work that stops at the queue: tasks wait, although a worker could take them."""
