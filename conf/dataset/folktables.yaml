_target_: fairlab.data.builtin.folktables.load
year: 2018
regions: null
max_rows: 5000
task: income  # the others are in docs/reference/datasets.md
columns: reduced  # the FLEA paper's; or all
group: sex  # or race, white, age, young, or several: [sex,race]
protected_as_input: true
