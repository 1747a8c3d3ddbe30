_target_: fairlab.learners.resampled.Resampled
_partial_: true
class_weight: ${class_weight}
group_is_input: ???
monotone: ${fairness.monotone}
