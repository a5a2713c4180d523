"""The objects in R's files. `rdata` only parses them, so no function or promise is evaluated."""

import lzma
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from .._core.arrays import Array
from .._optional import import_optional

SUFFIXES = (".rds", ".rdata", ".rda")
_LATIN1 = 4  # a flag of a string
_MATRIX_CLASSES = ("dgCMatrix", "dgRMatrix", "dgTMatrix", "dgeMatrix")


class RObject:
    """A node of the parsed tree. R stores an S4 object's slots as attributes."""

    def __init__(self, node: Any) -> None:
        while node.referenced_object is not None:
            node = node.referenced_object
        self._node, self.type = node, node.info.type.name
        self.attributes = {} if node.attributes is None else RObject(node.attributes)._read_pairs()

    def _read_pairs(self) -> dict[str, RObject]:
        """Return the entries of a pairlist, by tag."""
        entries, node = {}, self._node
        while node.info.type.name == "LIST":
            if node.tag is not None:
                entries[_decode_string(RObject(node.tag)._node.value) or ""] = RObject(
                    node.value[0]
                )
            node = node.value[1]
        return entries

    @property
    def class_name(self) -> str:
        classes = self.get_strings("class")
        return str(classes[0]) if classes else self.type.lower()

    def get(self, *names: str) -> RObject | None:
        """Return the attribute or slot at the end of the path `names`, if there is one."""
        found = self.attributes.get(names[0])
        return found.get(*names[1:]) if found is not None and names[1:] else found

    def get_strings(self, *names: str) -> list[str | None] | None:
        """Return the character vector at the end of the path `names`, if there is one."""
        found = self.get(*names) if names else self
        if found is None or found.type != "STR":
            return None
        return [_decode_string(node) for node in found._node.value]

    def list_items(self) -> list[RObject]:
        return [RObject(node) for node in self._node.value] if self.type == "VEC" else []

    def get_members(self) -> dict[str, RObject]:
        """Return the members of a list, a pairlist or an environment, by name."""
        if self.type == "ENV":
            value = self._node.value
            buckets = [RObject(value.frame), *RObject(value.hash_table).list_items()]
            return {k: v for bucket in buckets for k, v in bucket._read_pairs().items()}
        if self.type == "LIST":
            return self._read_pairs()
        items = self.list_items()
        names = self.get_strings("names") or [None] * len(items)
        pairs = enumerate(zip(names, items, strict=False), 1)
        return {name or str(number): item for number, (name, item) in pairs}

    def to_numbers(self) -> Array:
        """Return a numeric vector, with NaN for NA."""
        values = self._node.value
        if self.class_name == "integer64":
            values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
        if np.ma.is_masked(values):
            return values.astype(np.float64).filled(np.nan)
        values = np.asarray(values)
        if values.dtype.kind == "f" and (is_missing := np.isnan(values)).any():
            values[is_missing] = np.nan  # R's NA is a signalling NaN, which NumPy warns of
        return values

    @property
    def shape(self) -> tuple[int, ...]:
        """The dimensions of a numeric matrix; empty for anything else."""
        is_matrix = self.type in ("INT", "REAL") or self.class_name in _MATRIX_CLASSES
        sizes = self.get("dim") or self.get("Dim") if is_matrix else None
        return () if sizes is None else tuple(map(int, sizes.to_numbers()))

    def get_dimnames(self) -> list[list[str | None] | None]:
        names = self.get("dimnames") or self.get("Dimnames")
        return [item.get_strings() for item in names.list_items()] if names else [None, None]

    def to_transposed_matrix(self) -> Array | scipy.sparse.sparray:
        shape = self.shape[::-1]
        if self.type != "S4":
            return self.to_numbers().reshape(shape)
        x, i, j, p = (slot and slot.to_numbers() for slot in map(self.get, "xijp"))
        match self.class_name:
            case "dgCMatrix":
                matrix = scipy.sparse.csr_array((x, i, p), shape)
            case "dgRMatrix":
                matrix = scipy.sparse.csc_array((x, j, p), shape)
            case "dgTMatrix":
                return scipy.sparse.coo_array((x, (j, i)), shape)
            case _:
                return np.reshape(np.asarray(x), shape)
        matrix.check_format()  # the kernels trust the indices
        return matrix

    def _to_column(self) -> Array | pd.Categorical | None:
        if self.type == "STR":
            return np.array(self.get_strings(), object)
        if self.type not in ("INT", "REAL", "LGL") or self.get("dim"):
            return None
        values = self.to_numbers()
        if (levels := self.get_strings("levels")) is not None:
            labels = np.array([None, *levels], object)[np.nan_to_num(values).astype(np.intp)]
            return pd.Categorical(labels, [level for level in levels if level is not None])
        if self.type == "LGL":
            return np.array(["FALSE", "TRUE", None])[np.nan_to_num(values, nan=2).astype(np.intp)]
        if self.class_name == "Date":
            return pd.to_datetime(values, unit="D").strftime("%Y-%m-%d").to_numpy(object)
        return values

    def to_frame(self) -> pd.DataFrame | None:
        """Return a data.frame, a DataFrame or an AnnotatedDataFrame, without nested columns."""
        if "varMetadata" in self.attributes:
            return self.attributes["data"].to_frame()
        body, rows = self.get("listData") or self, self.get("rownames") or self.get("row.names")
        if rows is None:
            return None
        names = body.get_strings("names") or []
        pairs = zip(names, (item._to_column() for item in body.list_items()), strict=False)
        columns = [(name or "", column) for name, column in pairs if column is not None]
        index: Any = rows.get_strings()
        if rows.type == "INT" and not np.isnan(numbers := rows.to_numbers()).any():
            index = numbers  # otherwise it is c(NA, -n), for 1 to n
        frame = pd.DataFrame(dict(enumerate(column for _, column in columns)), index)
        return frame.set_axis([name for name, _ in columns], axis=1)


def _decode_string(node: Any) -> str | None:
    if node.value is None:
        return None
    return str(node.value.decode("latin-1" if node.info.gp & _LATIN1 else "utf-8", "replace"))


def load_objects(path: Path) -> dict[str, RObject]:
    """Return the objects of an RData file by name, or the one object of an RDS file under ""."""
    parser = import_optional("rdata", "reading R files").parser
    path.stat()
    failures = (AssertionError, EOFError, LookupError, NotImplementedError, OSError, ValueError)
    try:
        with warnings.catch_warnings(action="ignore"):  # of a suffix that belongs to the other kind
            root = RObject(parser.parse_file(path).object)
    except (*failures, RecursionError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(
            f"{path} is not a readable R file ({error!r}); save the matrix alone, by saveRDS"
        ) from None
    return root.get_members() if root.type == "LIST" else {"": root}
