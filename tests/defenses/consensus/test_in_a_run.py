from fairlab.run.execute import execute
from tests.examples import settings


def test_a_run_lists_a_source_that_it_was_told_to_keep_as_flagged(tmp_path, capsys):
    attacked = "dataset=toy_table strategy=consensus adversary=flip_label"
    first = execute(settings(attacked), tmp_path / "first", quiet=True)["sources"]
    spared, other = first["corrupted"]
    assert not first["flagged"] and not {spared, other} & set(first["kept"])
    second = execute(settings(f"{attacked} +defense.keep=[{spared}]"), tmp_path)["sources"]
    assert (second["flagged"], set(second["kept"])) == ([spared], {*first["kept"], spared})
    assert f"flagged source {spared}" in capsys.readouterr().out
