# Later entries may override the choices and values of earlier ones.
defaults:
  - _self_
  - model: null  # linear, or auto on your own table where the learner can grow trees
  - adversary: identity
  - defense: none
  - weighting: sum
  - learner: plain
  - strategy: pcgrad
  - dataset: lfwa
  - protocol: default
  - scheduler: null
  - logger: tensorboard
  - callbacks: null
  - experiment: null
  - override hydra/sweeper: resuming
  - override hydra/help: fairlab
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0

run:
  strategy: ${hydra:runtime.choices.strategy}
  defense: ${hydra:runtime.choices.defense}
  learner: ${hydra:runtime.choices.learner}
  adversary: ${hydra:runtime.choices.adversary}
  dataset: ${hydra:runtime.choices.dataset}
  model: ${hydra:runtime.choices.model}
  weighting: ${hydra:runtime.choices.weighting}
  protocol: ${hydra:runtime.choices.protocol}

split:
  test: 0.2
  validation: ${protocol.validation}
  by_person: ${protocol.by_person}

sources:
  count: 5
  corrupted: 2
  max_corrupted: null

fairness:
  weight: null  # null: the learner's own default
  max_gap: null
  constraint: demographic_parity
  confidence: null  # with which max_gap holds on new rows; null: on average
  min_ratio: null  # of the lowest group's rate to the highest's
  strata: null  # an input column, within each of whose values the bound holds
  monotone: null  # such as {debt: -1}, if more debt may never help
class_weight: null  # the cost of a false negative if a false positive costs 1, or balanced

batch_size: auto  # 256 rows or 64 pictures, or fewer so that an epoch has 32 batches
augment: null
optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  lr: 3e-3
  weight_decay: 1e-4
one_cycle: ${protocol.one_cycle}  # a scheduler takes its place
scheduler_interval: epoch  # or step
narrow: null  # the features that a network's heads read; null: 16 under mmd, and otherwise all
degender_loss: ${protocol.degender_loss}  # of naive_adv and the PCGrads: mmd or group_head
degender_weight: 1.0  # what fairness.weight defaults to in naive_adv and the PCGrads
cuda_graphs: auto  # replay steps on a GPU; auto: unless they run code from outside fairlab
save_features: false
resume: null  # the folder of an interrupted run with the same settings
objective: null  # the validation figure, or a list of them, that a Hydra sweeper gets
objective_max_gap: null  # a run with a larger validation gap then scores below all others

trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  max_epochs: 10
  max_steps: -1
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  check_val_every_n_epoch: 1
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  sync_batchnorm: false
  deterministic: null
  benchmark: null
  detect_anomaly: false
  fast_dev_run: false
  profiler: null
  log_every_n_steps: 50
  enable_progress_bar: true
  enable_checkpointing: true  # last.ckpt after each epoch of a network

hydra:
  output_subdir: null  # each run writes its resolved config.yaml itself
  run:
    dir: outputs/${hydra.runtime.choices.dataset}-${method:${hydra.runtime.choices}}-${now:%Y%m%d-%H%M%S-%f}
  sweep:
    dir: outputs/sweep-${now:%Y%m%d-%H%M%S}
