# @package _global_
defaults:
  - override /model: mlp
learner:
  _target_: fairlab.learners.erase.Erase
  _partial_: true
  max_gap: ${fairness.max_gap}
  weight: ${fairness.weight}  # of the group's loss, which the network learns before it is erased
  strength: null  # from 0 to 1; null: the eraser chooses
