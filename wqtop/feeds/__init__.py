"""Where Snapshots come from: a Monitor polls live sources, and a Player replays saved readings."""
