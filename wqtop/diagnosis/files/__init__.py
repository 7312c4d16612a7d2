"""Work that stops at files: inputs and outputs that are on their way, or lost."""
