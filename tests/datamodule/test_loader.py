import pytest
import torch

from fairlab.datamodule import loader as loaders
from fairlab.datamodule.batch import Batch
from fairlab.datamodule.loader import Loader, Shuffler

CPU = torch.device("cpu")


def numbered(count):
    index = torch.arange(count)
    return Batch(index[:, None].float(), index.float(), index, index)


def epoch(loader):
    return [batch.group.tolist() for batch in loader]


@pytest.mark.parametrize("count", [6, 7, 24, 25, 101])
@pytest.mark.parametrize(("ranks", "accumulated"), [(1, 1), (2, 1), (1, 4), (3, 2)])
def test_an_update_has_the_same_rows_however_it_is_divided(count, ranks, accumulated):
    whole = epoch(Loader(numbered(count), 2 * ranks * accumulated, CPU, Shuffler(0)))
    assert sorted(row for batch in whole for row in batch) == list(range(count))
    updates = [[] for _ in whole]
    for rank in range(ranks):
        loader = Loader(numbered(count), 2, CPU, Shuffler(0), None, rank, ranks, accumulated)
        assert len(loader) == len(whole) * accumulated
        for index, batch in enumerate(epoch(loader)):
            assert 1 <= len(batch) <= 2
            updates[index // accumulated] += batch
    assert list(map(sorted, updates)) == list(map(sorted, whole))


def test_only_training_batches_are_shuffled_and_anew_each_epoch():
    training, held_out = Loader(numbered(9), 3, CPU, Shuffler(0)), Loader(numbered(9), 3, CPU)
    assert epoch(training) != epoch(training)
    assert epoch(held_out) == epoch(held_out) == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]


def test_rows_that_do_not_fit_on_the_device_are_sent_by_the_batch(monkeypatch):
    monkeypatch.setattr(loaders, "_fits", lambda *_: False)
    loader = Loader(numbered(9), 3, torch.device("meta"), Shuffler(0))
    assert loader.rows.inputs.is_cpu
    assert [all(field.is_meta for field in batch) for batch in loader] == [True] * 3
