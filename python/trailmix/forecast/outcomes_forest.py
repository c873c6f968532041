"""A forest that the core has grown; see cpp/forecast/forest.hpp."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.archive import Archive
from trailmix.data.labels import Codes
from trailmix.forecast.outcomes_features import Bins
from trailmix.mixture.states import Floats

_LEAF = -1


@dataclass(frozen=True, eq=False)
class Forest:
    roots: Codes
    features: Codes
    left_bins: NDArray[np.uint64]
    children: Codes
    values: Floats  # a row for each leaf

    def leaf_values(self, bins: Bins) -> Floats:
        """(rows, trees, values) of the leaves that the rows fall into."""
        leaves = _core.find_leaves(self.roots, self.features, self.left_bins, self.children, bins)
        return np.asarray(self.values[leaves])

    def means(self, bins: Bins) -> Floats:
        """For leaves of one value, each row's mean over the trees."""
        return np.asarray(self.leaf_values(bins)[:, :, 0].mean(axis=1))

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}.{field}": array for field, array in vars(self).items()}

    @classmethod
    def from_archive(cls, archive: Archive, name: str, values_per_leaf: int) -> Self:
        features = archive.array(f"{name}.features", np.int32, None)
        forest = cls(
            archive.array(f"{name}.roots", np.int32, None),
            features,
            archive.array(f"{name}.left_bins", np.uint64, len(features)),
            archive.array(f"{name}.children", np.int32, len(features)),
            archive.array(f"{name}.values", np.float64, None, values_per_leaf),
        )
        leaves = forest.children[features == _LEAF]
        if not len(forest.roots) or leaves.min() < 0 or leaves.max() >= len(forest.values):
            raise ValueError(f"{name} has no trees, or leaves without values")
        return forest
