"""Score new rows or pictures with a saved model."""

import argparse
import sys
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairlab.errors import DataWarning as DataWarning
from fairlab.errors import InputError
from fairlab.output.commands import tolerant_streams
from fairlab.output.options import with_flags
from fairlab.speed.garbage import lasting_imports

if TYPE_CHECKING:
    import pandas as pd

    from fairlab.data.user.new_rows import NewRows
    from fairlab.data.user.pool import Paths
    from fairlab.models.trained import TrainedModel

_MAIN_REASONS = 3


def predict(
    run: str | Path,
    data: "pd.DataFrame | Paths",
    *,
    folder: str | Path | None = None,
    columns: Sequence[str] | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    trust: Collection[str] = (),
    features: bool = False,
    reasons: bool = False,
) -> "pd.DataFrame":
    """The rows of `data`, followed by `probability`, `prediction` and `calibrated_probability`.

    Both probabilities are the positive label's. The first is above 0.5 where that label is
    predicted. The second says how likely it is, and no rule for a gap has shifted it.
    More than two classes get both for each class, as in `probability_low`.
    With `features`, a network's representation follows as `feature_0`, `feature_1` and so on.
    With `reasons`, the inputs that spoke most for the decision follow, and then all the parts.

    For a model of images, `data` is pictures, folders of them, or a table that names pictures in
    `folder`. Each row gives one row, in the same order; these columns are empty where it can't be
    scored. That, and values unlike those of training, are reported as `DataWarning`s.
    """
    # These imports are slow, and `--help` needs none of them.
    import pandas as pd

    from fairlab.fitting.namespaces import softmax
    from fairlab.models.saved import load

    model = load(run, trust=trust)
    layout = {"columns": columns, "decimal": decimal, "sheet": sheet, "encoding": encoding}
    rows = model.read(data, folder=folder, **layout)
    logits, scores = model.scored(rows.inputs, rows.group)
    shown = {"": model.positive}
    if len(model.classes_) > 2:
        shown = {f"_{name}": place for place, name in enumerate(model.classes_)}
    shifted, calibrated = softmax(scores), softmax(logits)
    added = {f"probability{name}": shifted[:, place] for name, place in shown.items()}
    added["prediction"] = model.classes_[scores.argmax(1)]
    added |= {f"calibrated_probability{n}": calibrated[:, place] for n, place in shown.items()}
    if features:
        columns_of_features = enumerate(model.embedded(rows.inputs, rows.group).T)
        added |= {f"feature_{index}": values for index, values in columns_of_features}
    if reasons:
        added |= _reasons(model, rows, scores.argmax(1))
    prefix = ""
    while any(prefix + name in rows.table.columns for name in added):
        prefix += "new_"
    added = {prefix + name: values for name, values in added.items()}
    found = pd.DataFrame(added, rows.is_scored.nonzero()[0]).reindex(range(len(rows.table)))
    return pd.concat([rows.table, found.set_axis(rows.table.index)], axis=1)


def _reasons(model: "TrainedModel", rows: "NewRows", decisions: Any) -> dict[str, Any]:
    """Of two classes, the parts are those of the positive one's logit, like the probabilities."""
    import numpy as np

    from fairlab.models.reasons import GROUP

    parts, is_binary = model.decision_parts(rows), len(model.classes_) == 2
    inputs = parts.drop(columns=parts.columns[-2])  # the baseline is no reason, but the rule is
    in_favour = inputs.to_numpy() * (2 * decisions[:, None] - 1 if is_binary else 1)
    best = np.argsort(-in_favour, axis=1, kind="stable")[:, :_MAIN_REASONS]
    names = np.where(
        np.take_along_axis(in_favour, best, 1) > 0, inputs.columns.to_numpy()[best], ""
    )
    added = {f"reason_{rank}": column for rank, column in enumerate(names.T, 1)}
    tables = {"part_": -parts if is_binary and not model.positive else parts}
    if getattr(model.predictor.decider, "group_model", None):
        tables["group_part_"] = model.group_parts(rows)
        added["estimated_group"] = tables["group_part_"].pop(GROUP).to_numpy()
    return added | {start + n: c.to_numpy() for start, t in tables.items() for n, c in t.items()}


@tolerant_streams()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m fairlab.predict", description=__doc__)
    parser.add_argument("run", type=Path, help="the folder of a finished run, or a saved model")
    parser.add_argument("data", nargs="+", help="tables, or pictures and folders of pictures")
    parser.add_argument("--out", type=Path, default=Path("scores.csv"), help="default: scores.csv")
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")
    parser.add_argument("--features", action="store_true", help="add the network's features")
    parser.add_argument("--reasons", action="store_true", help="add each decision's reasons")
    parser.add_argument("--folder", help="where the pictures that a table names are")
    parser.add_argument(
        "--columns", type=lambda names: names.split(","), metavar="A,B,...", help="if no header"
    )
    parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    parser.add_argument("--sheet", help="the sheet of a workbook")
    parser.add_argument("--encoding", help="of a text file, such as cp1251 (default: UTF-8)")
    parser.add_argument(
        "--trust", action="append", default=[], metavar="CLASS", help="a backbone of your own"
    )
    options = vars(parser.parse_args(arguments))
    out, overwrite = options.pop("out"), options.pop("overwrite")
    if out.suffix.lower() != ".csv":
        sys.exit(f"The scores are written as CSV. Give --out a name that ends in .csv, not {out}.")
    if out.exists() and not overwrite:
        sys.exit(f"{out} exists. Choose another --out, or add --overwrite.")

    with lasting_imports():
        from fairlab.output.spreadsheets import write_csv

    try:
        with warnings.catch_warnings(record=True) as notices:
            warnings.simplefilter("always", DataWarning)
            scored = predict(**options)
        write_csv(out, scored)
    except InputError as error:
        sys.exit(with_flags(error, options))
    except OSError as error:
        sys.exit(f"{out} can't be written: {error.strerror}. Choose another --out.")
    for notice in notices:
        print(notice.message, file=sys.stderr)
    count, rows = scored.iloc[:, -1].count(), len(scored)
    among = f" for {rows:,} rows" if count < rows else ""
    print(f"Wrote {count:,} predictions{among} to {out}")


if __name__ == "__main__":
    main()
