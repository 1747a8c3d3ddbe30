"""The fairness criteria by name. This needs no NumPy, so settings are checked without it."""

PARITY = "demographic_parity"

# A criterion compares how often the groups are given a class. Each pair stands for such a rate,
# and says whether it counts the rows of the other classes, and the rows of that class.
CRITERIA = {
    PARITY: [[1, 1]],
    "equal_opportunity": [[0, 1]],
    "equalized_odds": [[1, 0], [0, 1]],
}

GAPS = {  # the figure that each constraint bounds
    PARITY: "dp_gap",
    "equal_opportunity": "equal_opportunity_gap",
    "equalized_odds": "eo_gap",
}
