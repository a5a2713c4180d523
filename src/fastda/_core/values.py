"""A matrix for each version of the data, described instead of stored.

A preprocessing step learns a few numbers in each fold. The kernels apply them to each block as they
read it (see `values.pxd`), so a hundred folds cost no hundred copies.
"""

from enum import IntEnum
from typing import NamedTuple

from .arrays import Array


class Formula(IntEnum):
    """The value for x in `base`, with `first` and `second` of its layer."""

    PLAIN = 0  # x
    BY_SAMPLE = 1  # (x - first[sample]) * second[sample]
    BY_GENE = 2  # (x - first[gene]) * second[gene]
    LOGARITHM = 3  # log2(x * first[sample] + second[0])
    LOOKUP = 4  # first[x]


class Values(NamedTuple):
    """Each array has a leading axis of layers, where one layer stands for all.

    `base` is float64 or float32, which the results are rounded to. The rest are float64 in C order.
    """

    base: Array  # (layer, sample, gene)
    formula: Formula = Formula.PLAIN
    first: Array | None = None
    second: Array | None = None
    kept: Array | None = None  # (layer, gene): 0 where a filter has dropped the gene; it reads as 0
    leading: Array | None = None  # (layer, sample, column): read in place of the first columns

    @property
    def is_stored(self) -> bool:
        """Whether `base` holds the values of the genes that are kept."""
        return self.formula == Formula.PLAIN and self.leading is None

    def take(self, layers: Array | slice) -> Values:
        arrays = {name: part for name, part in self._asdict().items() if hasattr(part, "shape")}
        return self._replace(**{name: a[layers] for name, a in arrays.items() if len(a) > 1})
