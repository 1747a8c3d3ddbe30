import numpy as np
import pytest
from PIL import Image

from fairlab.data.pictures import decode_files
from fairlab.data.records import Framing
from fairlab.data.user import images
from fairlab.errors import InputError


def upright(width=64, height=64):
    """Dark above, light below."""
    return Image.fromarray(np.repeat(np.uint8([40, 200]), height * width // 2).reshape(height, -1))


def save_rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # viewers turn it clockwise
    upright(64, 96).rotate(90, expand=True).save(path, exif=exif)


PICTURES = {
    "grey.png": upright().save,
    "deep.png": Image.fromarray(np.asarray(upright()).astype(np.uint16) * 257).save,
    "alpha.png": upright().convert("RGBA").save,
    "palette.gif": upright().convert("P").save,
    "print.jpg": upright().convert("CMYK").save,
    "wide.jpg": upright(900, 400).convert("RGB").save,
    "small.bmp": upright(9, 12).save,
    "rotated.JPG": save_rotated,
}


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_of_any_mode_size_and_orientation_look_the_same(tmp_path, name):
    PICTURES[name](tmp_path / name)
    (pixels,) = decode_files([tmp_path / name], Framing(16)).astype(int)
    assert np.abs(pixels[:5] - 40).max() < 6 and np.abs(pixels[-5:] - 200).max() < 6


def test_transparent_pixels_are_white_whatever_colour_they_hide(tmp_path):
    Image.new("RGBA", (8, 8), (255, 0, 0, 0)).save(tmp_path / "clear.png")
    assert decode_files([tmp_path / "clear.png"], Framing(8)).min() == 255


def paint(path, grey):
    path.parent.mkdir(exist_ok=True)
    Image.new("L", (10, 10), grey).save(path)


@pytest.fixture
def load(tmp_path):
    for index in range(4):
        paint(tmp_path / "shots" / f"p{index}.png", 50 * index)

    def load(names, people="abcd", **options):
        rows = (f"{i % 2},{n},{'mf'[i // 2]},{people[i]}" for i, n in enumerate(names))
        (tmp_path / "labels.csv").write_text("\n".join(["smile,photo,sex,who", *rows]))
        return images.load(tmp_path, tmp_path / "labels.csv", "smile", "sex", size=8, **options)

    return load


def test_a_row_finds_its_picture_by_path_name_or_stem(load):
    dataset = load(["shots/p3.png", "shots\\p2.png", "p1.png", "p0"])
    assert dataset.records.inputs[:, 0, 0, 0].tolist() == [150, 100, 50, 0]
    assert dataset.records.label.tolist() == [0, 1, 0, 1]
    assert dataset.records.schema.framing == Framing(8) and not dataset.known_clean


def test_rows_that_share_a_picture_or_a_person_stay_together(load):
    person = load(["p0.png", "p0.png", "p1.png", "p2.png"], "abbc", person="who").records.person
    assert person[0] == person[1] == person[2] != person[3]


@pytest.mark.parametrize("person", [None, "who", "none"])
def test_a_note_warns_of_people_on_both_sides_unless_the_user_has_said_who_they_are(load, person):
    notes = load([f"p{index}.png" for index in range(4)], person=person).notes
    assert any("both sides of a split" in note for note in notes) == (person is None)


def test_one_picture_under_two_names_is_one_person(load, tmp_path):
    paint(tmp_path / "shots" / "again.bmp", 50)
    assert load(["p0.png", "p1.png", "p2.png", "again.bmp"]).records.person.tolist() == [0, 1, 2, 1]


def test_an_edited_picture_is_decoded_again(load, tmp_path):
    names = [f"p{index}.png" for index in range(4)]
    load(names)
    paint(tmp_path / "shots" / "p0.png", 7)
    assert load(names).records.inputs[0].max() == 7


def test_absent_ambiguous_unreadable_and_leaked_pictures_are_named(load, tmp_path):
    names = ["p0.png", "p1.png", "p2.png"]
    with pytest.raises(InputError, match=r"1 picture.* not in .*'p9\.png'"):
        load([*names, "p9.png"])
    (tmp_path / "test.csv").write_text("smile,photo,sex\n1,p1.png,f\n")
    with pytest.raises(InputError, match=r"in training too, such as .*p1\.png"):
        load(names, test=tmp_path / "test.csv")
    (tmp_path / "shots" / "p2.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"p2\.png can't be read as a picture"):
        load(names)
    paint(tmp_path / "other" / "p1.png", 0)
    with pytest.raises(InputError, match=r"'p1\.png' could be"):
        load(names)


def test_an_absent_picture_is_not_replaced_by_a_namesake_in_another_folder(load):
    names = ["p0.png", "p1.png", "p2.png"]
    assert len(load([*names, "/old/disk/shots/p3.png"]).records) == 4
    with pytest.raises(InputError, match=r"not in .*'scans/p3\.png'"):
        load([*names, "scans/p3.png"])


def test_a_picture_over_the_limit_is_refused_with_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    upright().save(tmp_path / "large.png")
    with pytest.raises(InputError, match=r"large\.png is over the limit of 2,000 pixels"):
        decode_files([tmp_path / "large.png"], Framing(8))


def test_a_truncated_jpeg_and_too_many_pixels_are_refused(tmp_path):
    path = tmp_path / "cut.jpg"
    upright(400, 400).save(path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"cut\.jpg can't be read"):
        decode_files([path], Framing(8))
    with pytest.raises(InputError, match=r"Lower dataset\.size"):
        decode_files([path], Framing(200_000))
