_target_: fairlab.learners.group_dro.GroupDRO
_partial_: true
step_size: 0.01
