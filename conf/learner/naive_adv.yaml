# @package _global_
defaults:
  - override /model: mlp
learner:
  _target_: fairlab.learners.degendering.Degendering
  _partial_: true
  loss: ${degender_loss}
  weight: ${or:${fairness.weight},${degender_weight}}
  weighting: {_target_: fairlab.surgery.weightings.total, _partial_: true}
