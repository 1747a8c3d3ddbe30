"""Pictures that stay on disk give the results of pictures in memory."""

import shutil
import tracemalloc

import numpy as np
import pytest
import torch
from PIL import Image

from fairlab import FairDataModule
from fairlab.data import pictures
from fairlab.data.pixels import Pixels
from fairlab.data.user import images
from fairlab.errors import InputError
from fairlab.predict import predict
from fairlab.store.digests import digest
from tests.run.runs import run, state_in

COUNT = 240


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for row in range(COUNT):
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype="u1")).save(folder / f"{row}.png")
    rows = (f"{row}.png,{row % 2},{row // 2 % 2}" for row in range(COUNT))
    (folder / "labels.csv").write_text("\n".join(["file,smile,sex", *rows]))
    return folder


@pytest.fixture
def to_disk(monkeypatch, tmp_path):
    def switch():
        monkeypatch.setattr(pictures, "IN_MEMORY", 0)
        monkeypatch.setenv("FAIRLAB_CACHE", str(tmp_path / "cache"))

    return switch


def load(folder, size=8):
    return images.load(folder, folder / "labels.csv", "smile", "sex", size=size)


@pytest.mark.parametrize(
    "method",
    [
        ("strategy=pcgrad",),
        ("strategy=erase",),
        ("strategy=flea", "adversary=random_anchor_0", "sources.max_corrupted=2"),
        ("strategy=consensus", "adversary=mixed"),
    ],
    ids=lambda method: method[0],
)
@pytest.mark.slow
def test_a_run_and_its_predictions_are_those_in_memory(folder, tmp_path, to_disk, method):
    data = "dataset=images", f"dataset.folder={folder}", f"dataset.labels={folder}/labels.csv"
    roles = "dataset.target=smile", "dataset.protected=sex", "dataset.size=8"
    small = "model.channels=[4,8]", "trainer.max_epochs=1"

    def outcome(name):
        result = run(tmp_path / name, *data, *roles, *small, *method)
        scores = predict(tmp_path / name, folder / "labels.csv").probability.tolist()
        return scores, [result[key] for key in ("test", "leakage", "sources", "dataset")]

    expected = outcome("memory")
    to_disk()
    assert outcome("disk") == expected
    torch.testing.assert_close(state_in(tmp_path / "disk"), state_in(tmp_path / "memory"))


def test_loading_attacking_and_serving_hold_a_fraction_of_the_pixels(folder, to_disk):
    to_disk()
    load(folder)  # so that nothing is imported while memory is traced
    tracemalloc.start()
    try:
        data = FairDataModule(load(folder, size=256), adversary="flip_label", augment=None)
        data.setup()
        served = sum(len(batch.label) for batch in data.train_dataloader())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert served == len(data.train) and peak < COUNT * 256**2 * 3 / 2


@pytest.mark.parametrize("cache", ["whole", "cut short", "off"])
def test_a_second_load_gives_the_same_pictures(folder, tmp_path, to_disk, monkeypatch, cache):
    expected = load(folder).records.inputs
    to_disk()
    if cache == "off":
        monkeypatch.setenv("FAIRLAB_CACHE_GB", "0")
    load(folder)
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert len(entries) == (cache != "off")
    if cache == "cut short":
        entries[0].write_bytes(entries[0].read_bytes()[:100])
    elif cache == "whole":
        monkeypatch.setattr(pictures, "_read", None)  # nothing is decoded again
    found = load(folder).records.inputs
    assert isinstance(found, Pixels) and np.array_equal(found, expected)


def test_too_small_a_disk_is_refused_before_decoding(folder, to_disk, monkeypatch):
    to_disk()
    usage = shutil.disk_usage(folder)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="FAIRLAB_CACHE"):
        load(folder)


def test_an_adversary_can_treat_them_as_an_array():
    array = np.random.default_rng(0).integers(256, size=(9, 4, 4, 3), dtype="u1")
    pixels, rows = Pixels.of(array)[::2], array[::2]
    assert np.array_equal(255 - pixels, 255 - rows)
    assert np.array_equal(pixels[:, ::-1], rows[:, ::-1])
    assert np.array_equal(pixels.astype(float), rows) and np.array_equal(pixels[3], rows[3])
    with pytest.raises(ValueError, match="read-only"):
        pixels += 1


def test_they_hash_as_their_array_does():
    array = np.random.default_rng(0).integers(256, size=(900, 4, 4, 3), dtype="u1")
    assert digest(Pixels.of(array)[::2]) == digest(array[::2]) != digest(Pixels.of(array)[1::2])
