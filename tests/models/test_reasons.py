from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from fairlab import FairClassifier, load
from fairlab.errors import InputError
from fairlab.fitting.recipe import Blend
from fairlab.predict import predict

pytestmark = pytest.mark.filterwarnings("ignore::fairlab.errors.Notice")


def example(classes=2, levels=3):
    """The label depends on `skill` and `kind`, the group on `proxy`, and nothing on `noise`."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), range(5, 2005), ["skill", "proxy", "noise"])
    X["kind"] = (kind := rng.integers(levels, size=2000)).astype(str).astype(object) + "k"
    group = np.where(3 * X.proxy + rng.normal(size=2000) > 0, "f", "m")
    merit = 3 * X.skill + X.skill * (kind == 0) + (group == "f") + rng.logistic(size=2000)
    return X, pd.qcut(merit, classes, labels=False), group


@pytest.mark.parametrize(
    ("options", "classes", "levels"),
    [
        ({"estimator": "trees"}, 2, 3),
        ({"estimator": "trees", "max_gap": None}, 2, 3),
        ({"estimator": "trees"}, 3, 3),
        ({"estimator": "linear"}, 2, 140),
        ({"estimator": "linear", "constraint": "equalized_odds"}, 3, 3),
        ({"group_at_prediction": True, "class_weight": {1: 2}}, 2, 3),
        ({"strata": "kind", "monotone": {"skill": 1}}, 2, 3),
    ],
)
def test_the_parts_add_up_and_go_to_the_inputs_that_matter(options, classes, levels):
    X, y, group = example(classes, levels)
    model, by = FairClassifier(**options), {"sensitive_features": group}
    parts, scores = model.fit(X, y, **by).explain(X, **by), model.decision_function(X, **by)
    lead = scores if classes == 2 else np.diff(np.sort(scores))[:, -1]
    np.testing.assert_allclose(parts.sum(axis=1), lead, atol=1e-5)
    if classes == 2:
        own = logit(model.calibrated_proba(X, **by)[:, 1])
        np.testing.assert_allclose(parts.drop(columns="(rule)").sum(axis=1), own, atol=1e-5)
    assert parts.skill.abs().mean() > 5 * parts.noise.abs().mean()
    assert parts.index.equals(X.index)


def test_a_linear_models_part_is_what_the_logit_loses_at_the_inputs_mean():
    X, y, _ = example()
    model = FairClassifier("linear", max_gap=None).fit(X, y)
    lost = model.decision_function(X) - model.decision_function(X.assign(skill=X.skill.mean()))
    np.testing.assert_allclose(model.explain(X).skill, lost, atol=1e-4)


def test_a_blend_of_a_model_with_itself_has_that_models_parts():
    X, y, _ = example(3)
    model = FairClassifier("trees", max_gap=None).fit(X, y).model_
    (trees,) = model.predictor.scorers
    doubled = replace(model, predictor=replace(model.predictor, scorers=[Blend(trees, trees, 0.3)]))
    pd.testing.assert_frame_equal(doubled.explain(X), model.explain(X), atol=1e-9)


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
def test_the_estimate_of_the_group_is_traced_to_its_proxy(constraint):
    X, y, group = example()
    model = FairClassifier(constraint=constraint, max_gap=0.01).fit(X, y, sensitive_features=group)
    parts = model.explain(X, of="group")
    assert (parts.pop("(group)") == group).mean() > 0.85
    assert parts.abs().mean().idxmax() == "proxy" and (parts.sum(axis=1) >= 0).all()


@pytest.mark.parametrize("positive", [0, 1])
def test_predicts_reasons_speak_for_the_decision(positive, tmp_path):
    X, y, group = example()
    model = FairClassifier(pos_label=positive).fit(X, y, sensitive_features=group)
    model.save(path := tmp_path / "model.pt")
    pd.testing.assert_frame_equal(load(path).explain(X), model.explain(X))
    scored = predict(path, X, reasons=True)
    total = scored.filter(regex="^part_").sum(axis=1)
    np.testing.assert_allclose(total, logit(scored.probability), atol=1e-5)
    assert (scored.reason_1[X.skill.abs() > 1] == "skill").all()
    assert (scored.estimated_group == group).mean() > 0.85


def test_an_ensemble_and_a_callers_estimator_are_refused():
    X, y, _ = example()
    X = X.drop(columns="kind")
    with pytest.raises(InputError, match="own estimator"):
        FairClassifier(LogisticRegression(), max_gap=None).fit(X, y).explain(X)
    model = FairClassifier("linear", max_gap=None).fit(X, y).model_
    with pytest.raises(InputError, match="does not estimate"):
        model.explain(X, of="group")
    several = replace(model.predictor, scorers=list(model.predictor.scorers) * 3)
    with pytest.raises(InputError, match="ensemble"):
        replace(model, predictor=several).explain(X)
