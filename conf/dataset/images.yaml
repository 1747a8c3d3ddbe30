# @package _global_
# Your own pictures: see docs/reference/settings.md.
defaults:
  - override /model: cnn
dataset:
  _target_: fairlab.data.user.images.load
  folder: ???
  labels: ???
  target: ???
  protected: ???
  file: null
  source: null
  positive: null
  person: null
  test: null
  size: ${oc.select:image_size,${protocol.image_size}}
  crop: 1.0
  missing: null
  columns: null
  sheet: null
  encoding: null
  weight: null
  bins: null
  categorical: null
