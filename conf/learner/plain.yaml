_target_: fairlab.learners.plain.Plain
_partial_: true
class_weight: ${class_weight}
monotone: ${fairness.monotone}
