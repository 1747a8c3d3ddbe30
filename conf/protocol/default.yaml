# The best settings we know. Other files interpolate these values.
validation: 0.1
by_person: true
balance_classes: false
gap_of_sample: false
one_cycle: true
degender_loss: mmd
image_size: 48
image_crop: 0.512
cnn:
  channels: [16, 32, 64, 128]
  warp: 0.1
  epochs: 12
  lr: 5e-3
  weight_decay: 0
  group_head_weight: 0.25
