"""Clinical columns and recodings of the label in an expression file are never genes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays, read_tsv, run

from fastda import DLDA, load, save
from fastda._base.annotations import find_annotation_columns

X, Y = make_arrays(0, effect=0)
IS_ILL = (Y == "ill").astype(int)
NOISE = np.random.default_rng(0).normal(size=40)
CLINICAL = pd.DataFrame({"age": 60 + 9 * NOISE, "survival_days": 1600 - 1200 * IS_ILL + NOISE})
GENES = pd.Index([f"GENE{index}" for index in range(100)])
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def fit_features(arguments):
    assert run(f"fit x.csv {arguments} --out model") == 0
    return list(load("model").feature_names_in_)


@pytest.mark.parametrize(
    "name",
    [
        *("age", "Age (years)", "age_at_initial_pathologic_diagnosis", "survival_days", "Sex"),
        *("OS_MONTHS", "OS.time", "OS", "PFS time", "t.dmfs", "e.rfs", "futime", "SurvivalTime"),
        *("days_to_last_contact", "BMI", "batch", "Tumor Stage", "ER_status", "OS_STATUS"),
        *("Outcome", "Label", "vital_status", "follow-up (months)", "5y survival", "EFS_time"),
    ],
)
def test_clinical_names_are_annotations(name):
    assert np.flatnonzero(find_annotation_columns(GENES.insert(3, name))).tolist() == [3]


def test_gene_names_are_not_annotations():
    names = [
        *("AGER", "OS9", "TIMELESS", "DFFA", "SEX-like", "age-1", "tim", "BMI1", "EFS", "OSM"),
        *("MAGE", "OSTN", "Sex-lethal", "Survival motor neuron protein", "MHC class I", "T", "y"),
        *("Os01g0100100", "STAG2", "run", "arm", "DOSE1", "Death receptor", "1007_s_at", "Tim"),
    ]
    assert not find_annotation_columns(GENES.append(pd.Index(names))).any()


def test_no_public_gene_symbol_is_an_annotation(public_data):
    symbols = pd.read_csv(public_data / "cohorts/probe_symbols.tsv", sep="\t").iloc[:, 1].dropna()
    assert not find_annotation_columns(pd.Index(symbols)).any()


@pytest.mark.parametrize("layout", ["before", "after", "rows"])
def test_clinical_columns_are_annotations_and_can_be_covariates(layout, capsys):
    Y.to_frame("status").to_csv("sheet.csv")
    table = pd.concat([X, CLINICAL] if layout == "after" else [CLINICAL, X], axis=1)
    (table.T if layout == "rows" else table.assign(status=Y)).to_csv("x.csv")
    arguments = "--label status" + " --samples sheet.csv" * (layout == "rows")
    assert fit_features(arguments) == list(X)
    assert "not genes: 'age', 'survival_days'" in capsys.readouterr().err
    assert fit_features(f"{arguments} --covariates age") == [*X, "age"]
    assert run("predict model x.csv --out calls.tsv") == 0 and len(read_tsv("calls.tsv")) == 40


def test_any_row_can_be_the_label_or_the_groups():
    X.assign(cured=IS_ILL, litter=np.arange(40) // 2).T.to_csv("x.csv")
    Y.to_frame("other").to_csv("sheet.csv")
    assert fit_features("--samples sheet.csv --label cured --groups litter") == list(X)
    X.assign(cured=IS_ILL, litter=np.arange(40) // 2).to_csv("x.csv")
    assert fit_features("--label cured --groups litter") == list(X)


def test_a_column_of_the_sheet_is_an_annotation_unless_its_values_differ():
    sheet = pd.DataFrame({"status": Y, "NPI": NOISE, "ward": list("abcd") * 10, "g1": NOISE > 0})
    sheet[::-1].to_csv("sheet.csv")
    X.assign(npi=NOISE, ward=[4, 3, 2, 1] * 10).T.to_csv("x.csv")
    assert fit_features("--samples sheet.csv --label status") == list(X)


def test_a_recoding_of_the_label_under_any_name_is_not_a_gene(capsys):
    X.assign(V17=2 - IS_ILL).T.to_csv("x.csv")
    Y.to_frame("status").to_csv("sheet.csv")
    assert run("evaluate x.csv --samples sheet.csv --cv 3 --out out") == 0
    assert "recode the label 'status', and are not genes: 'V17'" in capsys.readouterr().err
    assert "V17" not in Path("out/genes.tsv").read_text()
    assert read_tsv("out/samples.tsv")["error"].mean() > 0.25


def test_a_clinical_table_keeps_its_baseline_measurements():
    table = X.iloc[:, :4].set_axis(["Glucose", "BMI", "LDL", "insulin"], axis=1)
    table.join(CLINICAL).assign(status=Y).to_csv("x.csv")
    assert fit_features("--label status") == [*table, "age"]


def test_a_model_that_was_fitted_on_a_clinical_column_still_gets_it():
    table = X.assign(age=CLINICAL["age"])
    save(DLDA().fit(table, Y), "model")
    table.to_csv("x.csv")
    assert run("predict model x.csv --out calls.tsv") == 0
