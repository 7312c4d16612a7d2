"""Work that stops at the workers: tasks wait, and no worker could take them now."""
