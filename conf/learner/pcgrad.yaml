# @package _global_
defaults:
  - override /model: mlp
  - override /weighting: pcgrad
learner:
  _target_: fairlab.learners.degendering.Degendering
  _partial_: true
  loss: ${degender_loss}
  weight: ${or:${fairness.weight},${degender_weight}}
