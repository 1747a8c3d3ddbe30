"""The fairness criteria by name. This needs no NumPy, so settings are checked without it."""

PARITY = "demographic_parity"

# Each pair stands for a rate, and says whether it counts the rows with label 0 and with label 1.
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
