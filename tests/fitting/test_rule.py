import itertools
from dataclasses import replace

import numpy as np
import pytest
from fairlearn import metrics
from scipy.optimize import linprog
from scipy.special import expit, ndtr

from benchmarks import linear_post
from fairlab.errors import InputError
from fairlab.fitting.criteria import CRITERIA
from fairlab.fitting.goal import Goal
from fairlab.fitting.rates import Sample
from fairlab.fitting.rule import Rule, fit_rule, unbounded_rule
from fairlab.store import stored_objects
from tests.examples import labelled
from tests.fitting.populations import Draw, draw

UNEQUAL = np.array([0.3, -0.3])


def fit(rows, goal, known, **options):
    groups = map(str, range(rows.membership.shape[1]))
    sample = Sample.of(labelled(rows.label, rows.group, groups, **options), goal.constraint)
    goal, membership = replace(goal, knows_group=known), None if known else rows.membership[:, None]
    if not (known or goal.constraint == "demographic_parity"):
        membership = membership.repeat(2, 1)
    logits = np.outer(rows.logits, [0, 1])
    return fit_rule(logits, sample, goal, unbounded_rule(logits, sample, goal), membership)


def decide(rule, rows, known):
    sets = 1 if rule.prices is None else rule.prices.shape[1]
    membership = None if known else rows.membership[:, None].repeat(sets, 1)
    return rule.scores(np.outer(rows.logits, [0, 1]), rows.group, membership).argmax(1) == 1


def thresholds(rule):
    return -np.diff(rule.offsets)[:, 0]


def gap_of(decisions, rows, constraint="demographic_parity"):
    chosen = (np.array(counted, bool)[rows.label] for counted in CRITERIA[constraint])
    groups = np.unique(rows.group)
    return max(np.ptp([decisions[c & (rows.group == g)].mean() for g in groups]) for c in chosen)


def true_gap(rule, means):
    return np.ptp(ndtr(means - (thresholds(rule) + 0.7) / 2))


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("constraint", CRITERIA)
def test_the_samples_gap_holds_by_fairlearns_count(constraint, known):
    rows = draw(0, 1500, [0.5, 0, -0.5])
    decisions = decide(fit(rows, Goal(0.03, constraint, of_sample=True), known), rows, known)
    measure = getattr(metrics, f"{constraint}_difference")
    assert measure(rows.label, decisions, sensitive_features=rows.group) <= (
        0.03 + 1e-4 if known else 0.037
    )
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


def test_two_groups_true_gap_is_just_within_the_bound_on_average():
    gaps = [true_gap(fit(draw(s, 20_000, UNEQUAL), Goal(0.02), True), UNEQUAL) for s in range(25)]
    assert 0.008 < np.mean(gaps) < 0.02


def test_thirty_groups_true_gap_stays_near_the_bound():
    means = np.linspace(-0.5, 0.5, 30)
    gaps = [true_gap(fit(draw(s, 60_000, means), Goal(0.02), True), means) for s in range(3)]
    assert np.mean(gaps) < 0.05


def test_a_confidence_holds_that_often_and_the_default_does_not():
    def share_within(goal):
        rules = (fit(draw(seed, 5000, UNEQUAL), goal, True) for seed in range(20))
        return np.mean([true_gap(rule, UNEQUAL) <= 0.04 for rule in rules])

    assert share_within(Goal(0.04, confidence=0.95)) >= 0.9
    assert share_within(Goal(0.04)) < share_within(Goal(0.04, confidence=0.95))


def test_a_confidence_leaves_decisions_alone_that_surely_comply():
    assert fit(draw(0, 20_000, [0, 0]), Goal(0.1, confidence=0.95), False).prices is None


def test_no_rounding_error_sets_a_rule_on_decisions_that_comply():
    for seed in range(60):
        rows = draw(seed, 2000, np.zeros(2))
        assert fit(rows, Goal(0.2), known=False).prices is None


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
    assert true_gap(Rule(np.ones(2), np.zeros((3, 2))), means) > 0.5
    assert true_gap(fit(rows, Goal(0.02), True), means) < 0.15


def test_a_small_group_that_really_differs_has_its_gap_halved_by_a_weak_proxy():
    def drawn(seed, rows):
        return draw(seed, rows, [0, 0, -0.8], proxy=0.5, shares=[0.49, 0.49, 0.02])

    new = drawn(1, 100_000)
    rules = (fit(drawn(seed, 20_000), Goal(0.02), False) for seed in (0, 2, 3, 4))
    gaps = [gap_of(decide(rule, new, False), new) for rule in rules]
    assert np.mean(gaps) < gap_of(new.logits > 0, new) / 2


def test_copies_of_a_person_are_no_evidence():
    copies = np.arange(1000).repeat(30)
    rows = Draw(*(field[copies] for field in draw(0, 1000, np.zeros(20))))
    assert np.ptp(thresholds(fit(rows, Goal(0.01), True, person=copies))) < 0.5 * np.ptp(
        thresholds(fit(rows, Goal(0.01), True))
    )


@pytest.mark.parametrize("constraint", CRITERIA)
@pytest.mark.parametrize("seed", range(3))
def test_a_better_score_never_gets_the_worse_decision(constraint, seed):
    rows = draw(seed, 3000, [0.8, 0, -0.8])
    rows = rows._replace(logits=rows.logits + (rows.group == 0) * rows.membership[:, 1] * 3)
    rule, line = fit(rows, Goal(0.02, constraint), True), np.linspace(-9, 9, 2000)
    for group in range(3):
        scores = np.diff(rule.scores(np.outer(line, [0, 1]), np.full(2000, group)))[:, 0]
        assert (np.diff(scores) > 0).all()


def test_a_confidence_holds_where_the_label_is_rare():
    means, shares = np.array([-1.6, -0.6]), [0.9, 0.1]
    rules = (
        fit(draw(s, 10_000, means, 2, shares), Goal(0.05, confidence=0.95), True) for s in range(40)
    )
    assert np.mean([true_gap(rule, means) <= 0.05 for rule in rules]) >= 0.93


def test_the_rule_is_the_same_for_tensors():
    import torch

    rows = draw(0, 3000, [0.6, -0.6])
    rule = fit(rows, Goal(0.02, "equalized_odds"), False)
    given = np.outer(rows.logits, [0, 1]), rows.group, rows.membership[:, None].repeat(2, 1)
    np.testing.assert_allclose(
        rule.scores(*map(torch.tensor, given)), rule.scores(*given), atol=1e-9
    )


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
    decisions = decide(fit(rows, Goal(None, class_weight=4), False), rows, False)
    assert (decisions == (expit(rows.logits) > 1 / 5)).all()


def test_calibrating_the_groups_takes_out_a_models_offset():
    rows = draw(0, 20_000, UNEQUAL)
    rule = fit(rows._replace(logits=rows.logits + rows.group / 2), Goal(None), True)
    assert thresholds(rule) == pytest.approx([0, 0.5], abs=0.08)


def test_a_rule_survives_json():
    rows = draw(0, 3000, [0.6, -0.6])
    rule = fit(rows, Goal(0.02, "equalized_odds"), False)
    again = stored_objects.loads(stored_objects.dumps(rule))
    assert rule.prices.any()
    assert (decide(again, rows, False) == decide(rule, rows, False)).all()


@pytest.mark.parametrize(("classes", "groups", "seed"), [(3, 2, 0), (5, 5, 1), (4, 3, 2)])
def test_with_more_classes_it_nears_the_optimum_of_linear_posts_program(classes, groups, seed):
    given = *linear_post.population(4000, classes, groups, seed), 0.04
    accuracy, gap = linear_post.rule(*given)
    assert gap <= 0.042
    assert accuracy == pytest.approx(linear_post.linear_post(*given), abs=0.002)
