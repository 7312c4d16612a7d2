"""The panes, by topic. Each tab of the manager screen is a Page of them."""
