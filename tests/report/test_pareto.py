import numpy as np
from scipy.optimize import linprog

from fairlab.report.pareto import accuracy_limit, best_within, on_front


def test_the_front_holds_the_runs_that_nothing_beats():
    accuracy, leakage = np.array([[0.9, 0.8], [0.8, 0.6], [0.8, 0.7], [0.7, 0.6], [0.9, 0.8]]).T
    assert on_front(accuracy, leakage).tolist() == [True, True, False, False, True]


def test_the_limit_is_the_optimum_of_the_linear_program():
    groups = {"f": {"count": 2962, "base_rate": 0.66}, "m": {"count": 10181, "base_rate": 0.3415}}
    share = np.array([2962, 10181]) / 13143
    for leakage in (0.5, 0.6, 0.7):
        # Lower the first group's positive rate and raise the second's; each change is an error.
        errors = linprog(share, A_ub=[[-1, -1]], b_ub=[2 * (leakage - 0.5) - 0.3185]).fun
        np.testing.assert_allclose(accuracy_limit(np.array(leakage), groups), 1 - errors)
    assert accuracy_limit(np.array(0.5), {**groups, "x": groups["f"]}) is None


def test_the_budget_is_met_on_validation_data_whatever_the_test_data_says(write_run, read_runs):
    validation = [(0.95, 0.70), (0.85, 0.60), (0.80, 0.55), (0.99, None), (0.6, 0.5)]
    test = [(0.99, 0.50), (0.70, 0.65), (0.90, 0.50), (0.99, 0.50), (0.99, 0.50)]
    for seed, (seen, unseen) in enumerate(zip(validation, test, strict=True)):
        leakage = {"validation_worst": seen[1], "worst": unseen[1]}
        scores = {"accuracy": seen[0], "majority_accuracy": 0.6}
        write_run(unseen[0], seed=seed, validation=scores, leakage=leakage)
    assert best_within(read_runs(), 0.6).seed == 1
    assert best_within(read_runs(), 0.5) is None
