# @package _global_
defaults:
  - override /defense: none
  - override /learner: leace
