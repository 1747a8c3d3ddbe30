import pytest

from fairlab.store.code import CodeDigests, syntax_digest

SOURCE = 'class A:\n    pass\ndef f(x):\n    if x:\n        x += 1\n    return x, "a"\n'


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("def f(x):\n", '# Why.\n\ndef f(\n    x,\n):  # too\n    """What."""\n', False),
        ("class A:\n    pass", '"""Module."""\nclass A:\n    """Class."""', False),
        ('"a"', "'a'", False),
        ('"a"', '"b"', True),
        ("+= 1", "+= 1.0", True),
        ("    return", "        return", True),
        ("return", "retrun", True),
    ],
)
def test_only_an_edit_that_can_change_behaviour_changes_the_hash(tmp_path, old, new, matters):
    (path := tmp_path / "a.py").write_text(SOURCE)
    before = syntax_digest([path])
    assert old in SOURCE
    path.write_text(SOURCE.replace(old, new))
    assert (syntax_digest([path]) != before) == matters


def test_a_users_imports_count_unless_they_are_installed(tmp_path, monkeypatch):
    (installed := tmp_path / "site-packages").mkdir()
    sources = {"mine": "import my_part, their_library", "my_part": "import mine"}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    (installed / "their_library.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(installed)

    def after_editing(file):
        file.write_text("edited = True")
        return CodeDigests()(["mine.go"])

    before = CodeDigests()(["mine.go"])
    assert after_editing(installed / "their_library.py") == before
    assert after_editing(tmp_path / "my_part.py") != before
