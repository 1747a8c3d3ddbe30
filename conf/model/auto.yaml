# The blend of trees and a logistic regression that validates best.
defaults:
  - trees
or_linear: true
