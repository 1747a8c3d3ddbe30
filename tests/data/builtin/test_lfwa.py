import json
import shutil
import tarfile

import numpy as np
import pytest
from PIL import Image

from fairlab.data.builtin import lfwa
from fairlab.errors import InputError
from fairlab.run.execute import execute
from fairlab.train import compose

# person, picture number, Male, Smiling, Pale Skin
FACES = [("Bo Two", 2, 1, 0, 1), ("Al One", 1, 0, 1, 1), ("Bo Two", 1, 1, 1, 0)]


def name(person, number):
    return f"{person}/{person}_{number:04}.jpg".replace(" ", "_")


LAYOUTS = {
    "list_attr_LFWA.csv": "image_id,Male,Smiling,Pale_Skin\n"
    + "".join(f"{name(p, n)},{a}.0,{b}.0,{c}.0\n" for p, n, a, b, c in FACES),
    "list_attr_lfwa.txt": "3\r\nMale Smiling Pale_Skin\r\n"
    + "".join(
        name(p, n).split("/")[1] + "".join(f" {2 * v - 1:2}" for v in values) + "\r\n"
        for p, n, *values in FACES
    ),
    "lfw_attributes.txt": "# Scores, v1\n#\tperson\timagenum\tMale\tSmiling\tPale Skin\n"
    + "".join(f"{p}\t{n}\t{a - 0.4}\t{b - 0.25}\t{c - 0.5}\n" for p, n, a, b, c in FACES),
}


def install(data_folder, layout="list_attr_LFWA.csv", packed=True, unlabelled=1):
    """Picture i has the grey level 60 i in its central square, and a white rim."""
    root = data_folder / "lfwa"
    for index, face in enumerate([*FACES, *(("No Label", n) for n in range(unlabelled))]):
        path = root / "lfw" / name(*face[:2])
        path.parent.mkdir(parents=True, exist_ok=True)
        image = Image.new("RGB", (250, 250), "white")
        image.paste((60 * index % 256,) * 3, (48, 48, 208, 208))
        image.save(path)
    (root / layout).write_bytes(LAYOUTS[layout].encode())
    if packed:
        with tarfile.open(root / "lfw.tgz", "w:gz") as archive:
            archive.add(root / "lfw", "lfw")
        shutil.rmtree(root / "lfw")
    return root


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_records(data_folder, layout, packed):
    install(data_folder, layout, packed)
    records = lfwa.load().records
    assert records.inputs.shape == (3, 48, 48, 3)
    assert np.abs(records.inputs - np.array([0, 60, 120])[:, None, None, None]).max() < 5
    assert records.label.tolist() == [0, 1, 1]
    assert [records.schema.groups[g] for g in records.group] == ["male", "female", "male"]
    assert records.person[0] == records.person[2] != records.person[1]


@pytest.mark.parametrize(
    ("place", "variant"),
    [
        ("lfw_funneled", "funneled"),
        ("lfw-funneled.tgz", "funneled"),
        ("lfw-deepfunneled/lfw-deepfunneled", "deepfunneled"),
        ("lfw/lfw", "original"),
    ],
)
def test_pictures_are_found_as_people_have_them_and_their_variant_is_named(
    data_folder, place, variant
):
    root = install(data_folder, packed=place.endswith(".tgz"))
    original = lfwa.load()
    aside = next(root.glob("lfw*")).rename(root / "aside")
    (root / place).parent.mkdir(exist_ok=True)
    aside.rename(root / place)
    found = lfwa.load()
    assert (original.variant, found.variant) == ("original", variant)
    np.testing.assert_array_equal(found.records.inputs, original.records.inputs)


def test_a_run_records_the_variant(data_folder, tmp_path):
    root = install(data_folder, packed=False)
    (root / "lfw").rename(root / "lfw_funneled")
    with pytest.raises(InputError):  # three pictures are too few to train on
        execute(compose("dataset=lfwa"), tmp_path, quiet=True)
    assert json.loads((tmp_path / "result.json").read_text())["dataset"]["variant"] == "funneled"


def test_any_two_attributes_and_the_whole_picture_can_be_chosen(data_folder):
    install(data_folder)
    lfwa.load()
    records = lfwa.load(size=96, crop=1, label="pale skin", group="Smiling").records
    assert (records.label.tolist(), records.group.tolist()) == ([1, 1, 0], [0, 1, 1])
    assert records.inputs[0, 0, 0, 0] > 250 and records.inputs[0, 48, 48, 0] < 5
    with pytest.raises(InputError, match="Did you mean 'Smiling'"):
        lfwa.load(label="Smile")
    with pytest.raises(InputError, match="both Male"):
        lfwa.load(label="male")


@pytest.mark.parametrize("keep", [0, 200, -200, -4])
def test_a_truncated_archive_is_refused(data_folder, keep):
    archive = install(data_folder) / "lfw.tgz"
    archive.write_bytes(archive.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"lfw\.tgz is truncated"):
        lfwa.load()


def test_labels_that_stop_short_of_the_pictures_are_refused(data_folder):
    install(data_folder, unlabelled=91)
    with pytest.raises(InputError, match=r"LFWA\.csv is truncated.*91 pictures have no labels"):
        lfwa.load()


def test_a_picture_deleted_after_caching_is_missed(data_folder):
    root = install(data_folder, packed=False)
    lfwa.load()
    (root / "lfw" / name("Al One", 1)).unlink()
    with pytest.raises(InputError, match=r"lacks 1 of the pictures.*Al_One_0001"):
        lfwa.load()


@pytest.mark.slow
def test_the_real_label_files_agree(real_data, shared):
    ours = lfwa.read_labels(real_data / lfwa.LABELS.name)
    celeba = lfwa.read_labels(shared / "user-files" / "lfwa-labels" / "list_attr_lfwa.txt")
    for part in ours:
        np.testing.assert_array_equal(ours[part], celeba[part])


@pytest.mark.slow
def test_the_real_data_has_the_known_counts(real_data):
    dataset = lfwa.load(size=16)
    cells = np.bincount(2 * dataset.records.group + dataset.records.label)
    assert cells.tolist() == [6704, 3477, 1007, 1955]
    assert "13,143 pictures of 5,721 people" in dataset.notes[0]
    assert "1,955 smiling, 1,007 not smiling" in dataset.notes[2]
