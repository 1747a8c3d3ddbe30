# Gradient-boosted trees: see docs/methods/classifier.md.
_target_: fairlab.models.trees.BoostedTrees
inputs: ???
categories: ???
or_linear: false
learning_rate: auto  # by the number of rows, as is the number of leaves
leaves: auto
min_leaf_rows: 20
max_rounds: 1000
patience: 10
