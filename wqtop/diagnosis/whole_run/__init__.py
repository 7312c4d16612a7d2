"""The account of a whole run, from its log: the figures in `account`, and their words in `sections`."""
