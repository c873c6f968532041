"""The data that every model takes: sequences, their labels, and how they were read."""
