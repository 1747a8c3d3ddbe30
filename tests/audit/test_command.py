import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fairlab.audit.__main__ import main
from tests.examples import table

ROLES = "--source", "site", "--target", "approved", "--protected", "sex"
HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
BANK = "--source", "month", "--target", "y", "--protected", "marital"


def pooled(names=("north", "south", "east", "west", "city")):
    """The second site's labels are flipped."""
    records = table(2000)
    return pd.DataFrame(
        {
            "site": np.array(names)[records.source],
            "sex": np.array(["Male", "Female"])[records.group],
            "income": [f"{value:.3f}" for value in 10 + records.inputs[:, 0]],
            "debt": [f"{value:.2f}" for value in records.inputs[:, 1]],
            "approved": np.array(["no", "yes"])[records.label ^ (records.source == 1)],
        }
    )


@pytest.fixture
def file(tmp_path):
    pooled().to_csv(tmp_path / "pooled.csv", index=False)
    return tmp_path / "pooled.csv"


@pytest.fixture
def audit(capsys):
    def run(*arguments):
        main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("options", [(), ("--defense", "flea", "--max-corrupted", 1)])
def test_the_flipped_source_ranks_first_and_the_labels_are_named(audit, file, options):
    found = audit(file, *ROLES, *options)
    assert (found["dropped"], len(found["kept"])) == (["south"], 4)
    assert found["sources"][0]["name"] == "south"
    assert found["sources"][0]["reason"].startswith("Labels")


def test_shares_and_base_rates_are_those_of_the_rows_before_and_after(audit, file):
    groups, frame = audit(file, *ROLES)["groups"], pooled()
    for when, rows in {"before": frame, "after": frame[frame.site != "south"]}.items():
        women = rows[rows.sex == "Female"]
        expected = len(women), len(women) / len(rows), (women.approved == "yes").mean()
        assert tuple(groups["Female"][when].values()) == pytest.approx(expected)


def test_the_terminal_shows_the_verdict_the_caveat_and_who_is_too_small(file, capsys):
    pd.concat([pooled(), pooled()[:5].assign(site="kiosk")]).to_csv(file, index=False)
    main([str(file), *ROLES])
    lines = capsys.readouterr().out.splitlines()
    assert any(line.split()[:2] == ["south", "dropped"] for line in lines)
    assert any(line.startswith("kiosk") and "Too small to judge" in line for line in lines)
    assert "not thereby proven wrong" in lines[-1]


def test_one_file_a_source_gives_the_same_scores(audit, file, tmp_path):
    (folder := tmp_path / "sites").mkdir()
    for name, rows in pooled().groupby("site"):
        rows.drop(columns="site").to_csv(folder / f"{name}.csv", index=False)
    apart, together = audit(folder, *ROLES[2:]), audit(file, *ROLES)
    scores = [{s["name"]: s["score"] for s in found["sources"]} for found in (apart, together)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_a_spreadsheets_export_gives_the_same_verdict(audit, file, tmp_path):
    frame = pooled()
    frame[["income", "debt"]] = frame[["income", "debt"]].map(lambda x: x.replace(".", ","))
    frame.loc[::3, "sex"] = frame.sex.str.lower() + " "
    text = "Pr\u00eats 2026\r\n\r\n" + frame.to_csv(sep=";", index=False, lineterminator="\r\n")
    (tmp_path / "export.csv").write_bytes(text.encode("cp1252"))
    assert audit(tmp_path / "export.csv", *ROLES)["sources"] == audit(file, *ROLES)["sources"]


def test_the_kept_rows_are_saved_as_the_file_spells_them(audit, file, tmp_path):
    audit(file, *ROLES, "--out", tmp_path / "out")
    expected = pooled().query("site != 'south'").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/kept.csv", dtype=str), expected)


def test_kept_rows_with_decimal_commas_are_not_read_back_with_decimal_points(audit, file, tmp_path):
    pooled().assign(debt=["7.317", "331"] * 1000).drop(columns="income").to_csv(file, sep=";")
    audit(file, *ROLES, "--decimal", ",", "--out", tmp_path / "out")
    with pytest.raises(SystemExit, match="decimals or thousands"):
        audit(tmp_path / "out/kept.csv", *ROLES)


def test_a_wrong_unit_in_one_source_costs_no_other_its_place(audit, shared, file):
    german = pd.read_csv(
        shared / "user-files/german-credit/german_credit_data.csv", na_filter=False
    )
    german.loc[german.Purpose == "education", "Credit amount"] *= 1000
    german.to_csv(file, index=False)
    roles = "--source", "Purpose", "--target", "Risk", "--positive", "good", "--protected", "Sex"
    assert audit(file, *roles)["dropped"] == ["education"]


@pytest.mark.parametrize("options", [(), ("--defense", "flea", "--max-corrupted", 1)])
def test_a_named_source_is_kept_and_flagged_whatever_is_found(audit, file, options):
    found = audit(file, *ROLES, *options, "--keep", "south")
    assert found["sources"][0]["reason"].startswith("Kept as you asked. Labels")
    assert (found["dropped"], found["flagged"], len(found["kept"])) == ([], ["south"], 5)
    with pytest.raises(SystemExit, match=r"Did you mean 'south'.*--keep"):
        audit(file, *ROLES, "--keep", "suoth")


def test_a_finding_names_its_column_and_has_a_picture(audit, file, tmp_path):
    frame = pooled()
    frame.loc[frame.site == "west", "debt"] = ""
    frame.to_csv(file, index=False)
    found = audit(file, *ROLES, "--out", tmp_path / "out")
    assert [source["name"] for source in found["sources"][:2]] == ["south", "west"]
    assert (found["flagged"], found["sources"][1]["findings"][0]["columns"]) == (["west"], ["debt"])
    page = (tmp_path / "out/audit.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == 2 and "Rows in which debt is missing" in page


def test_the_rows_listed_first_are_the_flipped_ones_and_keeping_them_costs(audit, file, tmp_path):
    frame = pooled().assign(note=0)
    south = frame.site == "south"
    honest = south & (frame.index % 2 == 0)
    frame.loc[honest, "approved"] = frame.approved.map({"yes": "no", "no": "yes"})
    frame.assign(note=(south & ~honest) * 1).to_csv(file, index=False)
    audit(file, *ROLES, "--ignore", "note", "--out", tmp_path / "out")
    listed = pd.read_csv(tmp_path / "out/suspects.csv")
    assert set(listed["suspect source"]) == {"south"}
    assert listed.note[:50].mean() > 0.85

    frame = pooled()
    frame.loc[south, "approved"] = "no"
    frame.to_csv(file, index=False)
    accuracy = audit(file, *ROLES, "--out", tmp_path / "out")["sources"][0]["effect"]["accuracy"]
    assert accuracy["interval"][0] < accuracy["kept"] - accuracy["without"] < 0


def test_crowd_labels_need_no_protected_attribute_and_no_positive(audit, file, tmp_path, capsys):
    frame = pooled().drop(columns="sex")
    frame["approved"] = pd.qcut(frame.debt.astype(float), 4, list("abcd"))
    frame.loc[frame.site == "east", "approved"] = np.random.default_rng(0).choice(list("abcd"), 400)
    frame.to_csv(file, index=False)
    found = audit(file, *ROLES[:4])
    assert (found["dropped"], found["positive"], found["protected"]) == (["east"], None, None)
    main([str(file), *ROLES[:4], "--out", str(tmp_path / "out")])
    assert "east: Keeping it takes accuracy" in capsys.readouterr().out


def test_a_clean_table_of_many_sources_is_summed_up_in_a_few_lines(file, tmp_path, capsys):
    frame = pooled().query("site != 'south'")
    frame.assign(site=np.arange(len(frame)) % 40).to_csv(file, index=False)
    main([str(file), *ROLES, "--out", str(tmp_path / "out")])
    printed = capsys.readouterr().out
    assert "40 sources are large enough to judge and have no findings" in printed
    assert len(printed.splitlines()) < 20
    assert not any(words in printed for words in ("too small", "A score", "proven wrong"))
    assert pd.read_csv(tmp_path / "out/suspects.csv").empty


@pytest.mark.parametrize(
    ("large", "passed"), [(5, "5 sources are large enough"), (0, "No source is large enough")]
)
def test_sources_too_small_to_judge_are_not_counted_as_sound(file, tmp_path, capsys, large, passed):
    frame, row = pooled().query("site != 'south'"), np.arange(1600)
    frame.assign(site=np.where(row < 200 * large, -1 - row // 200, row // 10)).to_csv(
        file, index=False
    )
    main([str(file), *ROLES, "--out", str(tmp_path / "out")])
    small = 160 - 20 * large
    for text in capsys.readouterr().out, (tmp_path / "out/audit.html").read_text("utf-8"):
        assert passed in text and "against any source" not in text
        assert f"{small} are too small to judge ({10 * small:,} of the rows)" in text


def test_the_page_offers_to_keep_only_a_source_that_is_dropped(audit, file, tmp_path):
    for options in (), ("--keep", "south"):
        audit(file, *ROLES, *options, "--out", tmp_path / "out")
        assert ("--keep" in (tmp_path / "out/audit.html").read_text("utf-8")) == (not options)


def test_wrong_labels_that_cost_no_accuracy_are_explained(file, tmp_path, capsys):
    frame = pooled()
    for rows in frame, frame.assign(approved=frame.approved.mask(frame.site == "south", "no")):
        rows.to_csv(file, index=False)
        main([str(file), *ROLES, "--out", str(tmp_path / "out")])
        for text in capsys.readouterr().out, (tmp_path / "out/audit.html").read_text("utf-8"):
            assert ("even where accuracy holds" in text) == (rows is frame)


def test_the_pictures_show_the_figures_that_the_findings_state(audit, shared, tmp_path):
    roles = "--target", "num", "--positive", "1,2,3,4", "--protected", "sex", "--columns", HEART
    found = audit(shared / "user-files/heart-disease", *roles, "--out", tmp_path / "out")
    code, _, empty, _ = (" ".join([s["reason"], *s["remarks"]]) for s in found["sources"])
    page = (tmp_path / "out/audit.html").read_text("utf-8")
    figures = [
        re.sub("<.*?>", " ", f).split() for f in re.findall("(?s)<figure>.*?</figure>", page)
    ]
    assert "is 0 in 24% of the rows" in code and "elsewhere 0 24%" in " ".join(figures[0])
    assert "90% here, 42% elsewhere" in empty and figures[2][-2:] == ["90%", "42%"]
    assert "only 6 rows have sex = 0" in code


@pytest.mark.parametrize(
    ("column", "values", "positive"),
    [
        ("approved", [0, 1], ()),
        ("approved", [0, 1, 2, 2], ("--positive", "1,2")),
        ("approved", [0, 1, 2, 2], ("--positive", "0")),
        ("sex", [0, 1], ()),
    ],
)
def test_a_missing_code_that_blanks_a_class_or_a_group_is_named_as_the_cause(
    audit, file, column, values, positive
):
    pooled().assign(**{column: np.resize(values, 2000)}).to_csv(file, index=False)
    with pytest.raises(SystemExit, match=f"every column.* '0' in '{column}'.*--missing"):
        audit(file, *ROLES, *positive, "--missing", 0)


def test_a_missing_code_among_the_labels_only_drops_its_rows(audit, file):
    frame = pooled()
    frame.loc[:9, "approved"] = "-999"
    frame.to_csv(file, index=False)
    assert audit(file, *ROLES, "--missing=-999")["rows"]["before"] == 1990


@pytest.mark.slow
def test_neither_the_audit_nor_the_filter_loads_torch(file, tmp_path):
    code = (
        "import sys; from fairlab import ConsensusFilter; from fairlab.audit.__main__ import main;"
        "main(sys.argv[1:]); sys.exit(bool({'torch', 'lightning'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, file, *ROLES, "--out", tmp_path / "out"]
    subprocess.run(command, check=True, capture_output=True)


def test_names_stay_text_in_the_page_and_the_tables(audit, file, tmp_path):
    pooled(("<script>", "=1+1", "=2+2", "b", "c")).to_csv(file, index=False)
    audit(file, *ROLES, "--out", out := tmp_path / "out")
    page = (out / "audit.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert pd.read_csv(out / "sources.csv").source[0] == "'=1+1"
    assert not (out / "kept.csv").exists()
    assert set(pd.read_parquet(out / "kept.parquet").site) == {"<script>", "=2+2", "b", "c"}


def test_only_an_earlier_audits_own_files_are_replaced(audit, file, tmp_path):
    for _ in range(2):
        audit(file, *ROLES, "--out", tmp_path / "out")
    (tmp_path / "out/kept.csv").write_text("my edits")
    with pytest.raises(SystemExit, match="won't be replaced"):
        audit(file, *ROLES, "--out", tmp_path / "out")
    assert (tmp_path / "out/kept.csv").read_text() == "my edits"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.rename(columns={"site": "sites"}), "Did you mean 'sites'"),
        (lambda rows: rows[rows.site == "north"], "three or more"),
        (lambda rows: rows[rows.site.isin(["north", "east"])], "three or more"),
        (lambda rows: rows.assign(approved=rows.index), "is continuous.*--positive"),
        (lambda rows: rows.assign(sex="Male"), "1 group"),
        (lambda rows: rows[:0], "no rows"),
        (lambda rows: pd.concat([rows, rows]).assign(site=range(4000)), "limit of 2,000"),
    ],
)
def test_a_table_that_cannot_be_audited_gets_its_cause(audit, file, change, cause):
    change(pooled()).to_csv(file, index=False)
    with pytest.raises(SystemExit, match=cause):
        audit(file, *ROLES)


def test_naming_every_label_positive_is_refused(audit, file):
    with pytest.raises(SystemExit, match="names them all"):
        audit(file, *ROLES, "--positive", "yes,no")


def test_untouched_months_and_hospitals_are_all_kept(audit, shared):
    files = shared / "user-files"
    assert not audit(files / "bank-marketing", *BANK)["dropped"]
    roles = "--target", "num", "--positive", "1,2,3,4", "--protected", "sex", "--columns", HEART
    assert len(audit(files / "heart-disease", *roles)["kept"]) == 4


@pytest.mark.parametrize("month", ["may", "jun", "jul", "aug", "nov"])
@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("y", lambda y: y.map({"yes": "no", "no": "yes"}), "Labels"),
        ("age", lambda age: age * 1000, "'age' is about"),
    ],
)
def test_a_spoilt_month_of_the_bank_file_is_named(
    audit, shared, file, month, column, change, words
):
    bank = pd.read_csv(shared / "user-files/bank-marketing/bank-additional.csv", sep=";").dropna()
    bank.loc[bank.month == month, column] = change(bank[column])
    bank.to_csv(file, index=False)
    found = audit(file, *BANK)
    assert found["dropped"] == [month]
    assert words in found["sources"][0]["reason"]
