"""The mixture of Markov chains."""

from trailmix.mixture.cells import END
from trailmix.mixture.model import MarkovMixture
from trailmix.mixture.selection import Choice, select_clusters

__all__ = ["END", "Choice", "MarkovMixture", "select_clusters"]
