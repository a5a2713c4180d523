"""The usual preparation of raw Affymetrix intensities (Dudoit, Fridlyand and Speed, 2002)."""

from sklearn.pipeline import Pipeline, make_pipeline

from .elementwise import Log, Threshold
from .scale import CheckScale
from .standardize import StandardizeArrays
from .variation import VariationFilter


def affymetrix_recipe(inclusive: bool = False) -> Pipeline:
    """Floor 100 and ceiling 16,000; max / min > 5 and max - min > 500; log10; standardise arrays.

    It is a pipeline of `CheckScale(remember=False)`, `Threshold`, `VariationFilter`, `Log` and
    `StandardizeArrays`. `inclusive` also keeps the genes on those limits. The fitted recipe refuses
    arrays on a plainly different scale from its training data.

    Examples
    --------
    The third gene hardly varies, and is dropped.

    >>> raw = [[20, 9000, 150, 700], [800, 300, 160, 5000]]
    >>> affymetrix_recipe().fit_transform(raw).round(2)
    array([[-0.95,  1.04, -0.09],
           [-0.2 , -0.89,  1.08]])
    """
    return make_pipeline(
        CheckScale(remember=False),
        Threshold(100, 16000),
        VariationFilter(5, 500, inclusive),
        Log(10),
        StandardizeArrays(),
    )
