"""The jobs on a table as people script them, with pandas, scikit-learn, LightGBM and fairlearn.

Run as a script, it does one job on a CSV file: `audit TABLE`, `train TABLE MODEL`, or
`predict TABLE MODEL OUT`. Each job imports only what it needs.
"""

import sys
from typing import Any

import pandas as pd

ROLES = ["y", "group", "source"]


def inputs(table: pd.DataFrame) -> pd.DataFrame:
    X = table.drop(columns=ROLES)
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def encoded(X: pd.DataFrame) -> Any:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    return make_column_transformer(numbers, remainder=OneHotEncoder()).fit_transform(X)


def label_quality(table: pd.DataFrame) -> pd.Series:
    """Each source's mean out-of-fold probability of its own labels, which is cleanlab's score."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    X, model = encoded(inputs(table)), LogisticRegression()
    yes = cross_val_predict(model, X, table.y, method="predict_proba")[:, 1]
    return (1 - abs(table.y - yes)).groupby(table.source).mean().sort_values()


def trees() -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1)


def reduction(table: pd.DataFrame) -> Any:
    """Fair without the group. fairlearn bounds a group's distance from the mean: half a gap."""
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    model = ExponentiatedGradient(trees(), DemographicParity(difference_bound=0.01))
    return model.fit(inputs(table), table.y, sensitive_features=table.group)


def thresholds(table: pd.DataFrame) -> Any:
    """Fair with the group."""
    from fairlearn.postprocessing import ThresholdOptimizer

    model = ThresholdOptimizer(estimator=trees(), tol=0.02)
    return model.fit(inputs(table), table.y, sensitive_features=table.group)


def main(job: str, path: str, model: str = "", out: str = "") -> None:
    import joblib

    table = pd.read_csv(path)
    if job == "audit":
        print(label_quality(table))
    elif job == "train":
        train, test = table[: int(0.72 * len(table))], table[int(0.8 * len(table)) :]
        fitted = reduction(train)
        print((fitted.predict(inputs(test)) == test.y).mean())
        joblib.dump(fitted, model)
    else:
        table.assign(prediction=joblib.load(model).predict(inputs(table))).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
