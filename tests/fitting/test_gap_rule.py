import itertools
import json

import numpy as np
import pytest
from fairlearn import metrics
from scipy.optimize import linprog
from scipy.special import expit, ndtr

from fairlab.errors import InputError, Notice
from fairlab.fitting.criteria import check_comparable
from fairlab.fitting.criterion_names import CRITERIA
from fairlab.fitting.gap_rule import Goal, Rule, fit_rule
from tests.fitting.populations import Draw, draw

UNEQUAL = np.array([0.3, -0.3])


def fit(rows, goal, known, **options):
    membership = None if known else rows.membership
    return fit_rule(
        *rows[:3], goal, groups=rows.membership.shape[1], membership=membership, **options
    )


def decide(rule, rows, known):
    return rule.scores(rows.logits, rows.group if known else rows.membership) > 0


def gap_of(decisions, rows, constraint="demographic_parity"):
    chosen = (np.array(counted, bool)[rows.label] for counted in CRITERIA[constraint])
    groups = np.unique(rows.group)
    return max(np.ptp([decisions[c & (rows.group == g)].mean() for g in groups]) for c in chosen)


def true_gap(rule, means):
    return np.ptp(ndtr(means - (rule.thresholds + 0.7) / 2))


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("constraint", CRITERIA)
def test_the_samples_gap_holds_by_fairlearns_count(constraint, known):
    rows = draw(0, 1500, [0.5, 0, -0.5])
    decisions = decide(fit(rows, Goal(0.03, constraint, of_sample=True), known), rows, known)
    measure = getattr(metrics, f"{constraint}_difference")
    assert measure(rows.label, decisions, sensitive_features=rows.group) <= 0.03 + 1e-9
    assert (decisions == rows.label).mean() > 0.73


@pytest.mark.parametrize("seed", range(5))
def test_thresholds_are_the_best_of_all_even_on_tied_scores(seed):
    rows = draw(seed, 200, UNEQUAL)
    rows = rows._replace(logits=rows.logits.round())
    cuts = np.arange(-9.5, 10)
    every = (rows.logits > np.array(t)[rows.group] for t in itertools.product(cuts, cuts))
    best = max((d == rows.label).sum() for d in every if gap_of(d, rows) <= 0.06)
    found = decide(fit(rows, Goal(0.06, of_sample=True), True), rows, True)
    assert (found == rows.label).sum() == best


def test_with_an_estimated_group_it_nears_the_linear_programs_optimum():
    rows = draw(1, 4000, UNEQUAL)
    margin = 2 * expit(rows.logits) - 1
    found = decide(fit(rows, Goal(0.02), False), rows, False)
    contrast = rows.membership @ ([1, -1] / rows.membership.sum(0))
    optimum = -linprog(-margin, [contrast], [contrast @ found], bounds=(0, 1)).fun
    assert gap_of(found, rows) < 0.025
    assert margin @ found > optimum - 0.001 * len(margin)


def test_two_groups_true_gap_is_the_bound_on_average():
    gaps = [true_gap(fit(draw(s, 20_000, UNEQUAL), Goal(0.02), True), UNEQUAL) for s in range(25)]
    assert 0.015 < np.mean(gaps) < 0.025


def test_thirty_groups_true_gap_stays_near_the_bound():
    means = np.linspace(-0.5, 0.5, 30)
    gaps = [true_gap(fit(draw(s, 60_000, means), Goal(0.02), True), means) for s in range(3)]
    assert np.mean(gaps) < 0.05


def test_a_confidence_holds_that_often_and_the_default_does_not():
    def share_within(goal):
        rules = (fit(draw(seed, 5000, UNEQUAL), goal, True) for seed in range(20))
        return np.mean([true_gap(rule, UNEQUAL) <= 0.04 for rule in rules])

    assert share_within(Goal(0.04, confidence=0.95)) >= 0.9
    assert share_within(Goal(0.04)) < 0.75


def test_a_confidence_leaves_decisions_alone_that_surely_comply():
    assert fit(draw(0, 20_000, [0, 0]), Goal(0.1, confidence=0.95), True).is_plain


def test_a_confidence_is_refused_on_too_few_rows():
    with pytest.raises(InputError, match="rows are too few"):
        fit(draw(0, 1000, UNEQUAL), Goal(0.02, confidence=0.95), True)


def test_noise_between_alike_groups_is_enforced_only_on_request():
    def loss(seed, goal):
        rows = draw(seed, 3000, np.zeros(20), proxy=0.01)
        decisions = decide(fit(rows, goal, False), rows, False)
        return ((rows.logits > 0) == rows.label).mean() - (decisions == rows.label).mean()

    assert np.mean([loss(seed, Goal(0.02)) < 0.01 for seed in range(40)]) > 0.95
    assert loss(0, Goal(0.02, of_sample=True)) > 0.03


def test_a_small_group_that_really_differs_is_not_lost_among_large_ones():
    means = np.array([0, 0, 1.5])
    rows = draw(0, 30_000, means, shares=[0.498, 0.498, 0.004])
    assert true_gap(Rule.plain(3), means) > 0.5
    assert true_gap(fit(rows, Goal(0.02), True), means) < 0.15


def test_a_small_group_that_really_differs_is_corrected_even_by_a_weak_proxy():
    def drawn(seed, rows):
        return draw(seed, rows, [0, 0, -0.8], proxy=0.5, shares=[0.49, 0.49, 0.02])

    new = drawn(1, 100_000)
    assert gap_of(new.logits > 0, new) > 0.2
    assert gap_of(decide(fit(drawn(0, 20_000), Goal(0.02), False), new, False), new) < 0.06


def test_copies_of_a_person_are_no_evidence():
    copies = np.arange(300).repeat(30)

    def share_adjusted(**options):
        samples = (Draw(*(field[copies] for field in draw(s, 300, [0, 0]))) for s in range(20))
        return np.mean([fit(s, Goal(0.01), True, **options).thresholds.any() for s in samples])

    assert share_adjusted(person=copies) <= 0.15
    assert share_adjusted() > 0.5


def test_weights_count_like_repeated_rows():
    rows, goal = draw(0, 1000, UNEQUAL), Goal(0.02, of_sample=True)
    weight = 1 + 2 * (rows.logits > 0) * rows.group
    repeated = Draw(*(field.repeat(weight, axis=0) for field in rows))
    weighted = decide(fit(rows, goal, True, weight=weight * 1.0), repeated, True)
    expected = decide(fit(repeated, goal, True), repeated, True)
    assert (weighted == repeated.label).sum() == (expected == repeated.label).sum()
    assert gap_of(weighted, repeated) <= 0.02


def test_a_cost_moves_the_threshold_to_its_bayes_value():
    rows = draw(0, 1000, UNEQUAL)
    decisions = decide(fit(rows, Goal(None, cost=4), True), rows, True)
    assert (decisions == (expit(rows.logits) > 1 / 5)).all()


def test_calibrating_the_groups_takes_out_a_models_offset():
    rows = draw(0, 20_000, UNEQUAL)
    rule = fit(
        rows._replace(logits=rows.logits + rows.group / 2), Goal(None, calibrates_groups=True), True
    )
    assert rule.thresholds == pytest.approx([0, 0.5], abs=0.08)


def test_a_rule_survives_json():
    rows = draw(0, 3000, [0.6, -0.6])
    rule = fit(rows, Goal(0.02, "equalized_odds"), False)
    again = Rule.from_dict(json.loads(json.dumps(rule.to_dict())))
    assert rule.prices.any()
    assert (decide(again, rows, False) == decide(rule, rows, False)).all()


def test_a_constraint_without_two_groups_to_compare_is_refused():
    label, group = np.array([0, 1, 0, 0, 0, 1]), np.array([0, 0, 1, 1, 2, 2])
    with pytest.raises(InputError, match="none in 'b'"):
        check_comparable("equal_opportunity", label[:4], group[:4], "ab")
    with pytest.warns(Notice, match="other groups only"):
        check_comparable("equalized_odds", label, group, "abc")
