"""Simulations whose truth is known. They are the source of the docs' statistical figures."""
