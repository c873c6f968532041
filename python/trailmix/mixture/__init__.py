"""The mixture of Markov chains."""

from trailmix.mixture.model import MarkovMixture
from trailmix.mixture.selection import Choice, select_clusters
from trailmix.mixture.states import END

__all__ = ["END", "Choice", "MarkovMixture", "select_clusters"]
