# The settings of the original studies. Other files interpolate these values.
validation: 0
by_person: false
balance_classes: true
gap_of_sample: true
one_cycle: false
degender_loss: group_head
image_size: 96
image_crop: 1.0
cnn:
  channels: [32, 64, 128, 256]
  warp: 0
  epochs: 15
  lr: 1e-3
  weight_decay: 1e-4
  group_head_weight: 0.45  # the original's 1, on a loss whose group weights average 0.45
