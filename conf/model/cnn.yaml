# @package _global_
model:
  _target_: fairlab.models.cnn.CNN
  channels: ${protocol.cnn.channels}
augment:
  _target_: fairlab.datamodule.augment.Augment
  brightness: 0.15
  contrast: 0.15
  saturation: 0.1
  warp: ${protocol.cnn.warp}
optimizer:
  lr: ${protocol.cnn.lr}
  weight_decay: ${protocol.cnn.weight_decay}
degender_weight: ${oc.select:protocol.cnn.${degender_loss}_weight,1.0}
trainer:
  max_epochs: ${protocol.cnn.epochs}
