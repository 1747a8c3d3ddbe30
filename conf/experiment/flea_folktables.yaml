# @package _global_
# The FLEA paper's study on the 51 Census regions.
defaults:
  - flea_tables
  - _self_
sources:
  max_corrupted: 25  # the published runs keep 26 regions, however few are corrupted
hydra:
  sweep:
    dir: outputs/flea_folktables
  sweeper:
    params:
      dataset: folktables
      seed: range(3)
      strategy: pooled,ensemble,flea,oracle
      sources.corrupted: 5,10,15,20,25
