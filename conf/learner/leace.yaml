# @package _global_
defaults:
  - override /model: mlp
learner:
  _target_: fairlab.learners.leace.Leace
  _partial_: true
