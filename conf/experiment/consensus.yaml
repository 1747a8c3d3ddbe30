# @package _global_
# Consensus, which is told nothing, against FLEA, which is told the true count.
defaults:
  - flea_tables
  - _self_
hydra:
  sweep:
    dir: outputs/consensus
  sweeper:
    params:
      strategy: flea,consensus,oracle
