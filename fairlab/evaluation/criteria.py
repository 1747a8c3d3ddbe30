"""The fairness criteria, by the positive rates that each one compares between the groups."""

# One row a rate: whether it counts the rows with label 0, and those with label 1.
CRITERIA = {
    "demographic_parity": [[1, 1]],
    "equal_opportunity": [[0, 1]],
    "equalized_odds": [[1, 0], [0, 1]],
}
