"""A fitted model and data, as labelled tables."""
