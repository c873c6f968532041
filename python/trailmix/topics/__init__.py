"""The distant n-gram topic model, and the choice of its number of topics."""

from trailmix.topics.model import DNTM
from trailmix.topics.selection import TopicChoice, select_topics

__all__ = ["DNTM", "TopicChoice", "select_topics"]
