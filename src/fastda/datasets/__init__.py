"""Three small public data sets, as distributed with the ISLP package. See CREDITS.md here."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._core.arrays import check_choice

__all__ = ["load_khan", "load_nci60", "load_smarket"]


def load_khan(subset: str = "all", *, return_X_y: bool = False) -> Any:
    """Small round blue cell tumours (Khan and others, 2001): 83 samples by 2,308 genes.

    Parameters
    ----------
    subset : {"all", "train", "test"}
        The published split has 63 and 20 samples.
    return_X_y : bool
        Return `(data, target)` alone.

    Returns
    -------
    Bunch
        Of `data` (a DataFrame), `target` (BL, EWS, NB or RMS) and `train` (a mask).

    Examples
    --------
    >>> load_khan("test").data.shape
    (20, 2308)
    """
    return _load_dataset("khan", subset, return_X_y)


def load_nci60(*, return_X_y: bool = False) -> Any:
    """Cancer cell lines (Ross and others, 2000): 64 by 6,830 genes, labelled by origin.

    Examples
    --------
    >>> int((load_nci60().target == "COLON").sum())
    7
    """
    return _load_dataset("nci60", "all", return_X_y)


def load_smarket(subset: str = "all", *, return_X_y: bool = False) -> Any:
    """Daily S&P 500 returns for 2001 to 2005 (James and others, 2013). The test set is 2005.

    The target, Up or Down, is the sign of the column `Today`, so leave that column out of a model.

    Examples
    --------
    >>> load_smarket("train").data[["Lag1", "Lag2"]].shape
    (998, 2)
    """
    return _load_dataset("smarket", subset, return_X_y)


def _load_dataset(name: str, subset: str, return_X_y: bool) -> Any:
    check_choice("subset", subset, ("all", "train", "test"))
    with (files(__name__) / f"{name}.npz").open("rb") as file:
        arrays = dict(np.load(file))
    bunch = Bunch(
        data=pd.DataFrame(arrays["X"], columns=arrays.get("columns")),
        target=pd.Series(arrays["y"], name="class"),
    )
    if "train" in arrays:
        bunch["train"] = arrays["train"]
        if subset != "all":
            rows = bunch.train if subset == "train" else ~bunch.train
            bunch = Bunch(**{key: part[rows] for key, part in bunch.items()})
    return (bunch.data, bunch.target) if return_X_y else bunch
