"""Telling clinical annotations from the genes of an expression table."""

import re

import numpy as np
import pandas as pd

from .._core.arrays import Array
from .named import as_frame, select_columns

# A name is an annotation if all its words are listed here, and one is not a mere qualifier.
_OUTCOME_WORDS = """
    survival surv os pfs dfs rfs dss dfi pfi dmfs drfs followup follow futime fustat time event
    events censor censored censoring death dead died deceased alive vital relapse relapsed
    recurrence progression metastasis response responder pcr outcome label labels class target
    status diagnosis days months years weeks
"""
_BASELINE_WORDS = """
    age sex gender male female bmi weight height race ethnicity smoking smoker stage grade gleason
    ecog karnofsky purity cellularity size nodes treatment treated therapy chemotherapy
    radiotherapy dose group condition disease phenotype subtype histology type tissue cohort
    batch plate lane center centre hospital site patient subject donor replicate timepoint visit
    pmi year month date
"""
_QUALIFIER_WORDS = """
    overall free specific distant disease last first initial clinical pathologic pathological
    histologic histological tumor tumour cancer sample cell lymph node positive number score index
    code binary baseline surgery ajcc figo tnm pack library run body mass
"""
_SHORT_QUALIFIERS = "at to of in is up id no on dx fu yr yrs mo mos day kg cm mm t e n m y d"
_OUTCOME, _BASELINE = set(_OUTCOME_WORDS.split()), set(_BASELINE_WORDS.split())
_AMBIGUOUS = {"status", "diagnosis", "days", "weeks", "months", "years"}
_LONG_WORDS = sorted(_OUTCOME | _BASELINE | set(_QUALIFIER_WORDS.split()), key=len, reverse=True)
_WORD = re.compile("|".join(_LONG_WORDS))
_SHORT_WORD = re.compile("|".join([*_SHORT_QUALIFIERS.split(), r"\d+(y|yrs?|m|mo)?"]))
_SEPARATOR = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z][a-z])")
# These allow any other words, as in `days_to_last_contact` and `ER_status`.
_OUTCOME_PHRASE = re.compile(
    r"(days|months|years|time) (to|since) .+|.+ (days|months|event)|efs .+"
)
_BASELINE_PHRASE = re.compile(r"age (at|of|in) .+|.+ (status|stage|grade|batch)")

# Routine measurements, whose abbreviations look like gene symbols.
_LABORATORY_TEST = re.compile(
    "alp|alt|ast|bp|bun|crp|dbp|egfr|esr|gfr|ggt|hb|hba1c|hdl|hgb|inr|ldh|ldl|plt|psa|rbc|sbp|tg|"
    "tsh|wbc",
    re.IGNORECASE,
)
_MAX_CLINICAL_COLUMNS = 50  # a table with more unrecognised columns is taken to hold genes
_END_COLUMNS = 20
_MAX_SHARED_FRACTION = 0.9  # a sheet with more of the columns is a copy of the table


def find_annotation_columns(names: pd.Index) -> Array:
    """Return a mask of the `names` that are clinical annotations.

    In a table with no genes, baseline measurements such as age are the features, and only outcomes
    and follow-up times are annotations.
    """
    is_outcome, is_annotation = np.zeros((2, len(names)), bool)
    for index, kinds in enumerate(map(classify_name, map(str, names.tolist()))):
        if kinds[1]:
            is_outcome[index], is_annotation[index] = kinds
    if not is_annotation.any() or _are_genes(names[~is_annotation]):
        return is_annotation
    return is_outcome & ~is_outcome.all()


def find_outcome_names(names: pd.Index) -> Array:
    """Return the indices of outcomes and follow-up times that were joined to a table of genes.

    Only the columns at either end are read, since reading all would take longer than a fit.
    """
    if len(names) <= _MAX_CLINICAL_COLUMNS or names.dtype.kind != "O":
        return np.empty(0, np.intp)
    indices = np.r_[:_END_COLUMNS, len(names) - _END_COLUMNS : len(names)]
    return indices[[classify_name(str(name))[0] for name in names[indices].tolist()]]


def find_sheet_columns(table: pd.DataFrame, sheet: pd.DataFrame, requested: list[str]) -> Array:
    """Return a mask of the columns of `table` that repeat one of `sheet`, which has the same rows.

    The values must agree too, since a sheet's `ESR1` may be a stain and the table's a gene. If the
    sheet is a copy of the table, only the `requested` columns count.
    """
    headings = {str(name).lower(): name for name in sheet.columns}
    names = [str(name).lower() for name in table.columns.tolist()]
    is_shared = np.array([name in headings for name in names], bool)
    if is_shared.mean() > _MAX_SHARED_FRACTION:
        is_shared &= pd.Index(names).isin([name.lower() for name in requested])
    if not is_shared.any():
        return is_shared
    shared = as_frame(select_columns(table, is_shared))
    is_shared[is_shared] = [
        _have_same_content(column, sheet[headings[str(name).lower()]])
        for name, column in shared.items()
    ]
    return is_shared


def _have_same_content(column: pd.Series, annotation: pd.Series) -> bool:
    """Whether the observed values are equal up to rounding, or are two codings of one factor."""
    observed = column.notna().to_numpy() & annotation.notna().to_numpy()
    values, entries = column[observed], annotation[observed]
    numbers = pd.to_numeric(entries.astype(object), errors="coerce").to_numpy(float)
    if np.allclose(values, numbers, rtol=0.01):
        return True
    pair_count = len(set(zip(values, entries, strict=True)))
    return pair_count == values.nunique() == entries.nunique() <= len(values) / 2


def classify_name(name: str) -> tuple[bool, bool]:
    """Return whether `name` is an outcome, and whether it is an annotation of any kind."""
    if name[-1:].isdigit() or name.endswith("_at"):  # as most gene and probe ids do
        return False, False
    is_one_token = name.isalnum() and (name.isupper() or name[1:].islower())
    if is_one_token and not _WORD.match(name.lower()):  # a gene symbol
        return False, False
    tokens = [token.lower() for token in _SEPARATOR.split(name) if token]
    long_tokens = [token for token in tokens if not _SHORT_WORD.fullmatch(token)]
    words = [word for token in long_tokens for word in _WORD.findall(token)]
    known = set(words) if "".join(words) == "".join(long_tokens) else set()
    phrase = " ".join(tokens)
    is_baseline = bool(known & _BASELINE or _BASELINE_PHRASE.fullmatch(phrase))
    is_outcome = bool(known & _OUTCOME or _OUTCOME_PHRASE.fullmatch(phrase))
    if is_baseline and known & _OUTCOME <= _AMBIGUOUS:  # such as `age_years`, `smoking_status`
        return False, True
    return is_outcome, is_outcome or is_baseline


def _are_genes(names: pd.Index) -> bool:
    if len(names) > _MAX_CLINICAL_COLUMNS:
        return True
    symbol_count = sum(
        (name.isupper() or any(map(str.isdigit, name))) and not _LABORATORY_TEST.fullmatch(name)
        for name in map(str, names)
    )
    return 3 * symbol_count >= max(len(names), 1)
