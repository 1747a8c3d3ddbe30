# Boosted trees that correct a logistic regression.
defaults:
  - trees
or_linear: true
