"""A result in words."""

from math import isclose, isnan
from typing import Any

import pandas as pd

from .measures import TITLES

_FAILED = 0.5  # the error from which a class is called failed
MAX_CLASSES = 30  # with more, a printed result leaves out what is large or slow
_MAX_NAMED_CLASSES = 8  # failed classes, in a sentence
SIGNIFICANT = 0.05
_MIN_PERMUTATIONS = 19  # that can give such a p-value


def format_interval(estimate: float, low: float, high: float, form: str = "{:.1%}") -> str:
    return f"{form} (95% interval {form} to {form})".format(estimate, low, high)


def build_confusion_table(result: Any) -> dict[str, pd.DataFrame]:
    errors = result.class_errors
    if len(errors) > MAX_CLASSES:
        worst = errors.nlargest(MAX_CLASSES // 2).map("{:.1%}".format).to_frame("class error")
        return {f"The worst of {len(errors):,} classes (see sample_confusion)": worst}
    table, title = result.sample_confusion.round(1), "Confusion table (samples)"
    if table.dtypes.iloc[0].kind == "f":
        title = "Confusion table (samples, averaged over the repeats)"
    shown = errors.map("{:.1%}".format, na_action="ignore").fillna("").to_numpy()
    table.insert(len(errors), "class error", shown, allow_duplicates=True)
    return {title: table}


def build_verdict(result: Any) -> tuple[str, str]:
    """A headline that judges the chosen measure, and its reasons."""
    if result.optimistic:
        headline = f"The model was wrong on {result.error:.0%} of its own training samples."
        if result.is_continuous:
            headline = f"The model had an RMSE of {result.error:.4g} on its own training samples."
        return headline, "That is optimistic, and says nothing of new samples."
    sentences = []
    if not _is_judged_by_error(result):
        sentences += [*_describe_measure(result), *_describe_permutations(result)]
    if not result.is_continuous:
        sentences += _describe_errors(result)
    if _is_judged_by_error(result):
        sentences += _describe_permutations(result)
    if result.batch is not None and (unseen := result.batch.held_out_error) is not None:
        outcome = f"it was wrong {unseen:.0%} of the time"
        if result.is_continuous:
            outcome = f"its RMSE was {unseen:.4g}"
        sentences.append(f"On a batch it had not seen, {outcome}.")
    return _build_headline(result), " ".join(sentences)


def format_measure_name(name: str) -> str:
    """Return the title of the measure `name`, as written inside a sentence."""
    title = TITLES.get(name, name)
    return title if name not in TITLES or title.isupper() or name == "brier" else title.lower()


def _is_judged_by_error(result: Any) -> bool:
    return result._measures_error and not result.is_continuous


def _describe_measure(result: Any) -> list[str]:
    form, (low, high) = result._measure.value_format, result.measure_interval
    figure = format_interval(result.estimate, low, high, form)
    sentence = f"On samples it had not seen, its {format_measure_name(result.measure)} was {figure}"
    if isnan(baseline := result.measure_baseline):
        return [f"{sentence}."]
    return [f"{sentence}; the baseline, at chance, is {form.format(baseline)}."]


def _describe_errors(result: Any) -> list[str]:
    low, high = result.interval
    opening = "On samples it had not seen, it" if _is_judged_by_error(result) else "It"
    sentences = [
        f"{opening} was wrong {result.error:.0%} of the time (95% interval {low:.0%} to "
        f"{high:.0%}); always calling {result.largest_class} is wrong {result.baseline:.0%} of "
        "the time.",
    ]
    if _is_worse_than_chance(result):
        sentences.append(
            "Resampling can make a model without skill look worse than chance, since holding a "
            "sample out turns the model against its class."
        )
    if high >= result.baseline and _separates_classes(result):
        sentences.append(
            f"With every class counted equally, it was wrong {result.balanced_error:.0%} of the "
            f"time, where guessing is wrong {result.balanced_baseline:.0%} of the time."
        )
    errors = result.class_errors.dropna().sort_values(ascending=False, kind="stable")
    if len(failed := errors[errors >= _FAILED]):
        worst, rest = failed.iloc[:_MAX_NAMED_CLASSES], failed.iloc[_MAX_NAMED_CLASSES:]
        named = ", ".join(f"{error:.0%} of {name}" for name, error in worst.items())
        more = f", and fails on {len(rest):,} more classes" if len(rest) else ""
        sentences.append(f"It miscalls {named} samples{more}.")
    elif errors.iloc[0]:
        sentences.append(
            f"It does worst on {errors.index[0]}, with {errors.iloc[0]:.0%} miscalled."
        )
    return sentences


def _describe_permutations(result: Any) -> list[str]:
    if result.p_value is None:
        return []
    if not _has_permutation_test(result):
        return [f"Too few permutations were run to tell (p = {result.p_value:.2g})."]
    shuffled = "Labels shuffled within batches" if result.batch else "Shuffled labels"
    often = "seldom" if result.p_value <= SIGNIFICANT else "often"
    return [f"{shuffled} {often} do as well (p = {result.p_value:.2g})."]


def _build_headline(result: Any) -> str:
    if result.batch is not None and result.batch.is_confounded:
        return "Batch explains the labels, so these data cannot show that the model works."
    if not result.is_continuous and result.class_errors.count() < 2:
        return "Only one class was tested, so these data cannot show that the model works."
    return _judge_error(result) if _is_judged_by_error(result) else _judge_measure(result)


def _judge_measure(result: Any) -> str:
    as_loss, name = result._measure.as_loss, format_measure_name(result.measure)
    baseline = as_loss(result.measure_baseline)
    is_clear = max(map(as_loss, result.measure_interval)) < baseline
    if _has_permutation_test(result):
        # Shuffled labels test the baseline itself only if any calls without skill score as it does.
        chance = result._measure.compute_no_information(result._measured)
        is_clear |= isclose(chance, result.measure_baseline)
        is_clear &= result.p_value <= SIGNIFICANT
    if as_loss(result.estimate) >= baseline:
        return f"The model is no better than the baseline in its {name}."
    return (
        f"The model is {'' if is_clear else 'not clearly '}better than the baseline in its {name}."
    )


def _judge_error(result: Any) -> str:
    failed = result.class_errors.index[result.class_errors >= _FAILED]
    fails = f"fails on {failed[0]}" if len(failed) == 1 else f"fails on {len(failed):,} classes"
    by_chance = _has_permutation_test(result) and result.p_value > SIGNIFICANT
    if result.error >= result.baseline:
        opening = "The model is no better than the baseline"
    elif result.interval[1] >= result.baseline or by_chance:
        opening = "The model is not clearly better than the baseline"
    else:
        opening = "The model is better than the baseline"
        return f"{opening}, but it {fails}." if len(failed) else f"{opening}."
    if _is_worse_than_chance(result):
        return f"{opening}: it performs at chance."
    if len(failed):
        return f"{opening}, and it {fails}."
    if _separates_classes(result) and not by_chance:
        return f"{opening} in its overall error, but it does tell the classes apart."
    return f"{opening}."


def _has_permutation_test(result: Any) -> bool:
    return result.p_value is not None and len(result.null_errors) >= _MIN_PERMUTATIONS


def _is_worse_than_chance(result: Any) -> bool:
    debiased = result._error_measure.compute_debiased_loss(result._findings, result.error)
    return not isclose(debiased, result.error)


def _separates_classes(result: Any) -> bool:
    """Finding a rare class can cost more errors than always calling the largest makes."""
    _, high = result.balanced_interval
    return high < result.balanced_baseline
