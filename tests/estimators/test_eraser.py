import os
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from fairlab import Eraser, measure_leakage, neighbours_kept
from fairlab.erasure import erasure, moments
from fairlab.errors import InputError, Notice
from fairlab.evaluation.retention import rank
from tests.surgery.test_stepper import DEVICES


def draw(rows, groups=2, width=10, seed=0):
    """Groups that differ in mean, spread and skew. The last column has nothing to do with them."""
    rng = np.random.default_rng(seed)
    group = rng.choice(groups, rows, p=np.arange(groups, 0, -1) / sum(range(groups + 1)))
    x = rng.normal(size=(rows, width))
    x[:, 4] = np.where(group == 1, rng.exponential(size=rows) - 1, x[:, 4])
    x[:, 5:7] *= 1 + group[:, None]
    x[:, :groups] += 4 * np.eye(groups)[group]
    return x, group


def read_by_kernel(x, group):
    half = len(x) // 2
    svm = SVC(class_weight="balanced").fit(x[:half], group[:half])
    return balanced_accuracy_score(group[half:], svm.predict(x[half:]))


@pytest.fixture(scope="module")
def fitted():
    x, group = draw(1500)
    return Eraser().fit(x, sensitive_features=group)


def test_new_rows_lose_the_group_that_linear_erasure_leaves_and_keep_the_rest(fitted):
    x, group = draw(1500, seed=1)
    erased = fitted.transform(x)
    assert read_by_kernel(erased, group) < 0.56 < 0.65 < read_by_kernel(x[:, 2:], group)
    assert np.corrcoef(erased[:, -1], x[:, -1])[0, 1] > 0.98
    assert neighbours_kept(x, erased, sensitive_features=group) > 0.6
    assert (erased.shape, erased.dtype) == (x.shape, x.dtype)


def test_three_named_groups_are_erased():
    (x, group), (new, new_group) = draw(1500, 3), draw(1200, 3, seed=1)
    eraser = Eraser().fit(x, sensitive_features=np.array(["a", "b", "c"])[group])
    erased, without_means = eraser.transform(new), new[:, 3:]
    assert (
        read_by_kernel(erased, new_group) < 0.45 < 0.55 < read_by_kernel(without_means, new_group)
    )


def test_a_group_that_no_line_separates_is_erased():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=2400)
    x = rng.normal(size=(2400, 6)) * np.where(group, 3, 1)[:, None]
    new = Eraser().fit(x[:1400], sensitive_features=group[:1400]).transform(x[1400:])
    assert read_by_kernel(new, group[1400:]) < 0.62 < 0.9 < read_by_kernel(x[1400:], group[1400:])


def test_a_stronger_eraser_keeps_fewer_directions_and_neighbours():
    x, group = draw(300, width=30)
    x *= np.geomspace(1, 0.01, 30)
    erased = [Eraser(s).fit_transform(x, sensitive_features=group) for s in (0, 0.5, 1)]
    assert rank(erased[0]) == 30 > rank(erased[1])
    _, default, strong = (neighbours_kept(x, z, sensitive_features=group) for z in erased)
    assert default > strong + 0.05


def hidden_units(rows, levels=None, groups=2, seed=0):
    """ReLU features of the group and three numbers, which are whole ones if they have `levels`."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(100)
    group = rng.integers(groups, size=rows)
    x = rng.normal(size=(rows, 3))
    if levels:
        x = rng.integers(levels, size=(rows, 3)) * 3 / (levels - 1) - 1.5
    x[:, 0] += 0.3 * group
    units = x @ fixed.normal(size=(3, 32)) + fixed.normal(size=(groups, 32))[group]
    return units.clip(min=0), group, x


def read_by_neighbours(x, group):
    half, probe = len(x) // 2, make_pipeline(PCA(rank(x), whiten=True), KNeighborsClassifier(3))
    probe.fit(x[:half], group[:half])
    return balanced_accuracy_score(group[half:], probe.predict(x[half:]))


@pytest.mark.parametrize("levels, groups", [(None, 2), (6, 2), (6, 3)])
def test_the_default_erases_a_small_tables_hidden_units_and_keeps_its_columns(levels, groups):
    x, group, _ = hidden_units(1500, levels, groups)
    new, new_group, columns = hidden_units(2000, levels, groups, seed=1)
    fixed, default = (
        eraser.fit(x, sensitive_features=group).transform(new) for eraser in (Eraser(0.5), Eraser())
    )
    assert read_by_neighbours(fixed, new_group) > 1 / groups + 0.3
    assert read_by_neighbours(default, new_group) < 1 / groups + 0.12
    assert LinearRegression().fit(default, columns[:, 1:]).score(default, columns[:, 1:]) > 0.8
    assert neighbours_kept(new, default, sensitive_features=new_group) > 0.4


@pytest.mark.parametrize(
    ("leakages", "width", "is_merged"),
    [
        ([0.9, 0.5, 0.53, 0.58], 8, False),  # the most directions that reach the goal
        ([0.9, 0.58, 0.5], 12, True),  # merging, where even the fewest directions miss it
        ([0.9, 0.58, 0.59], 4, False),  # the lesser leak, where neither remedy reaches it
    ],
)
def test_the_default_chooses_a_remedy_by_its_quick_probe(monkeypatch, leakages, width, is_merged):
    scores = iter(leakages)
    monkeypatch.setattr(erasure, "quick_leakage", lambda *_: next(scores, 1))
    monkeypatch.setattr(erasure, "WIDTHS", (4, 8, 10))
    monkeypatch.setattr(erasure, "MIN_VARIANCE", 0)
    x, group = draw(150, width=12)
    found = Eraser().fit(x, sensitive_features=group).erasure
    assert (found.axes.shape[1], len(found.cells.means) > 0) == (width, is_merged)


def test_the_default_discards_nothing_more_where_it_finds_no_leak():
    x, group = draw(400)
    x, group = np.repeat(x, 2, axis=0), np.repeat(group, 2)  # a copy is no leak
    fixed, default = (Eraser(s).fit_transform(x, sensitive_features=group) for s in (0.5, None))
    assert np.array_equal(default, fixed)


def test_wide_features_are_not_given_up_for_a_leak_that_may_be_one_persons_rows():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(250), 2)
    x, group = rng.normal(size=(250, 200))[people] + rng.normal(0, 0.01, (500, 200)), people % 2
    with pytest.warns(Notice, match="same person"):
        erased = Eraser().fit_transform(x, sensitive_features=group)
    assert np.array_equal(erased, Eraser(0.5).fit_transform(x, sensitive_features=group))
    with warnings.catch_warnings(action="error"):
        Eraser().fit(x, sensitive_features=group, people=people)


def test_merged_rows_are_alike_alone_and_after_loading_and_pass_gradients(tmp_path):
    x, group, _ = hidden_units(600, levels=4)
    eraser = Eraser().fit(x, sensitive_features=group)
    erased = eraser.transform(x)
    assert len(np.unique(erased.round(3), axis=0)) < len(np.unique(x, axis=0)) / 2
    eraser.save(tmp_path / "eraser.npz")
    loaded = Eraser.load(tmp_path / "eraser.npz")
    assert loaded.strength is None
    alone = np.concatenate([loaded.transform(row[None]) for row in x[:30]])
    assert alone == pytest.approx(erased[:30], abs=1e-4)
    tensor = torch.tensor(x, requires_grad=True)
    loaded(tensor).sum().backward()
    assert tensor.grad.abs().mean() > 0.1


def test_a_file_of_the_first_format_which_has_no_cells_loads(fitted, tmp_path):
    fitted.save(tmp_path / "new.npz")
    state = {name: v for name, v in np.load(tmp_path / "new.npz").items() if "cells" not in name}
    np.savez(tmp_path / "old.npz", **state | {"format": 1, "strength": 0.5})
    x = draw(20)[0]
    assert np.array_equal(Eraser.load(tmp_path / "old.npz").transform(x), fitted.transform(x))


def test_a_state_without_cells_takes_away_those_of_the_eraser_that_loads_it(fitted):
    x, group, _ = hidden_units(600, levels=4)
    eraser, new = Eraser().fit(x, sensitive_features=group), draw(20)[0]
    eraser.load_state_dict({k: v for k, v in fitted.state_dict().items() if "cells" not in k})
    assert np.array_equal(eraser.transform(new), fitted.transform(new))


AWKWARD = {
    "half precision": lambda x: x.astype(np.float16),
    "bfloat16": lambda x: torch.tensor(x).bfloat16().requires_grad_(),
    "integers": lambda x: (10 * x).astype(int),
    "constant and collinear": lambda x: np.c_[np.full(len(x), 0.1), 2 * x[:, 1], x],
    "fewer rows than columns": lambda x: x @ np.random.default_rng(0).normal(size=(10, 300)),
    "large offset": lambda x: x + 1.7e9,
    "tiny": lambda x: 1e-20 * x,
    "one huge column": lambda x: x * np.r_[np.ones(8), 1e6, 1],
    "reversed and read-only": lambda x: np.broadcast_to(x[:, ::-1], x.shape),
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_awkward_features_lose_their_mean_difference_and_keep_what_is_unrelated(change):
    x, group = draw(150)
    given = change(x)
    erased = Eraser().fit_transform(given, sensitive_features=group)
    assert type(erased) is type(given)
    z = torch.as_tensor(erased).double().numpy()
    z = (z - z.mean(0)) / (z.std(0) + 1e-6 * z.std(0).min() + 1e-300)
    assert np.abs(z[group == 0].mean(0) - z[group == 1].mean(0)).max() < 0.3
    explained = z @ np.linalg.lstsq(z, x[:, -1], rcond=1e-3)[0]
    assert np.corrcoef(explained, x[:, -1])[0, 1] > 0.9


@pytest.mark.parametrize("x", [np.eye(2), np.ones((4, 3)), np.arange(6.0)[:, None]], ids=str)
def test_the_least_of_inputs_give_finite_rows(x):
    assert np.isfinite(Eraser().fit_transform(x, sensitive_features=np.arange(len(x)) % 2)).all()


def test_a_row_is_erased_alike_alone_in_a_batch_and_as_a_module(fitted):
    x = draw(600, seed=2)[0]
    whole = fitted.transform(x)
    assert fitted.transform(x[5:6])[0] == pytest.approx(whole[5], abs=1e-3)
    tensor = torch.tensor(x).view(20, 30, 10).requires_grad_()
    with torch.autocast("cpu"):
        output = torch.nn.Sequential(fitted)(tensor)
    assert output.detach().view(600, 10).numpy() == pytest.approx(whole, abs=1e-3)
    output[..., -1].sum().backward()
    assert tensor.grad[..., -1].mean() == pytest.approx(1, abs=0.05)


def test_it_is_saved_without_pickle_and_loads_into_a_new_module(fitted, tmp_path):
    x = draw(20)[0]
    fitted.save(tmp_path / "eraser")
    assert all(v.dtype != object for v in np.load(tmp_path / "eraser", allow_pickle=False).values())
    blank = Eraser()
    blank.load_state_dict(fitted.state_dict())
    for copy in (Eraser.load(tmp_path / "eraser"), blank):
        assert np.array_equal(copy.transform(x), fitted.transform(x))
    (tmp_path / "eraser").write_text("something else")
    with pytest.raises(InputError, match="damaged"):
        Eraser.load(tmp_path / "eraser")


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")
def test_only_its_owner_can_read_the_saved_file(fitted, tmp_path):
    (path := tmp_path / "eraser.npz").touch(mode=0o644)
    fitted.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_covariances_are_matched_in_no_more_directions_than_a_group_has_rows(monkeypatch):
    monkeypatch.setattr(moments, "LEADING", 8)
    (x, group), (new, new_group) = draw(240, 6, width=100), draw(1200, 6, width=100, seed=1)
    eraser = Eraser(0).fit(x, sensitive_features=group)
    assert 35 <= eraser.erasure.steps[0].maps.shape[1] <= 45
    erased = eraser.transform(new)
    assert rank(erased) == 100
    assert read_by_kernel(erased, new_group) < read_by_kernel(new, new_group) - 0.3


def test_a_group_that_shows_only_in_a_faint_direction_is_found():
    x, group = draw(1500)
    x = np.random.default_rng(1).normal(size=x.shape)
    x[:, 0] = x[:, 1] + 0.01 * (x[:, 0] + 4 * group)
    posterior = Eraser().fit(x, sensitive_features=group).erasure.posterior(torch.tensor(x))
    assert (posterior.argmax(1).numpy() == group).mean() > 0.95


@pytest.mark.parametrize("groups", [2, 3])
def test_the_posterior_of_noise_is_the_groups_shares(groups):
    x, group = draw(900, groups)
    x = torch.tensor(x[:, -2:])
    posterior = Eraser(0).fit(x, sensitive_features=group).erasure.posterior(x)
    assert posterior.mean(0).tolist() == pytest.approx(np.bincount(group) / 900, abs=0.02)


def test_the_seed_alone_decides_and_the_global_generator_is_untouched():
    x, group = draw(200)
    first = Eraser().fit_transform(x, sensitive_features=group)
    state = torch.manual_seed(5).get_state()
    with torch.inference_mode():
        again = Eraser().fit_transform(torch.tensor(x), sensitive_features=torch.tensor(group))
    assert np.array_equal(again, first)
    assert torch.equal(torch.get_rng_state(), state)


def test_it_is_a_step_of_a_pipeline_and_remembers_its_columns(tmp_path):
    x, group = draw(200)
    frame, label = pd.DataFrame(x, columns=list("abcdefghij")), x[:, -1] > 0
    with config_context(enable_metadata_routing=True):
        eraser = Eraser(random_state=None).set_output(transform="pandas")
        pipeline = clone(make_pipeline(eraser, LogisticRegression()))
        assert pipeline.fit(frame, label, sensitive_features=group).score(frame, label) > 0.9
    assert list(pipeline[0].transform(frame)) == list(frame)
    with pytest.raises(InputError, match="other columns"):
        pipeline.predict(frame.iloc[:, ::-1])
    pipeline[0].save(tmp_path / "eraser.npz")
    assert list(Eraser.load(tmp_path / "eraser.npz").feature_names_in_) == list(frame)


def test_a_wild_cell_is_named_and_changes_nothing_for_the_other_rows():
    x, group = draw(200)
    expected = Eraser().fit_transform(x[:-1], sensitive_features=group[:-1])
    x[-1, 3] = -999
    with pytest.warns(Notice, match="without 1 of its rows"):
        erased = Eraser().fit_transform(x, sensitive_features=group)
    assert erased[:-1] == pytest.approx(expected, abs=1e-3)


def test_a_large_offset_hides_no_leak():
    x, group = draw(120)
    assert measure_leakage(x + 1.7e9, sensitive_features=group).worst > 0.9


def test_a_sample_of_many_rows_keeps_every_row_of_a_rare_group():
    group = np.repeat([0, 1, 2], [150_000, 70_000, 40])
    rows = erasure.sample_rows(group, 8, seed=0)
    assert np.bincount(group[rows]).tolist() == [49_980, 49_980, 40]


def test_bad_input_is_named(fitted):
    x, group = draw(60)
    for features, groups, message in [
        (x[:, 0], group, "Reshape"),
        (x.astype(str), group, "must hold numbers"),
        (np.where(x > 5, np.nan, x), group, "NaN"),
        (x, group[1:], "60 rows"),
        (x, 0 * group, "single group"),
        (x, x[:, 0], "bins"),
    ]:
        with pytest.raises(InputError, match=message):
            Eraser().fit(features, sensitive_features=groups)
    with pytest.raises(InputError, match="strength"):
        Eraser(2).fit(x, sensitive_features=group)
    with pytest.raises(InputError, match="9 columns"):
        fitted.transform(x[:, 1:])
    with pytest.raises(NotFittedError):
        Eraser().transform(x)


def test_a_person_is_never_both_taught_and_guessed():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(60), 5)
    x = rng.normal(size=(60, 8))[people] + rng.normal(0, 0.01, (300, 8))
    group = np.array(["f", "m"])[people % 2]
    assert measure_leakage(x, sensitive_features=group).worst > 0.9
    honest = measure_leakage(x, sensitive_features=group, people=people, seen=people < 20)
    assert honest.interval[0] < honest.chance
    assert (honest.pair, honest.width) == (("f", "m"), 8)
    with pytest.raises(InputError, match="too few"):
        measure_leakage(x, sensitive_features=group, people=people, seen=np.arange(300) % 5 == 0)


@pytest.mark.parametrize("device", DEVICES)
def test_a_tensor_is_erased_on_its_own_device(device):
    x, group = draw(1500)
    rows = torch.tensor(x, dtype=torch.float32, device=device)
    erased = Eraser().fit(rows, sensitive_features=group).transform(rows)
    assert erased.device == rows.device
    assert read_by_kernel(erased.cpu().numpy(), group) < 0.6 < read_by_kernel(x, group)


class AsOnADeterministicGpu(TorchDispatchMode):
    """Refuses what torch's docs say has no deterministic form there, unless it follows `cpu()`."""

    def __init__(self):
        super().__init__()
        self.on_host = WeakIdKeyDictionary()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, result = operation.overloadpacket.__name__, operation(*args, **kwargs or {})
        if args and isinstance(args[0], torch.Tensor) and args[0] in self.on_host:
            if isinstance(result, torch.Tensor):
                self.on_host[result] = True
        elif name in ("median", "bincount"):
            assert len(args) == 1 or args[1] is None, name
        else:
            assert name != "nll_loss_forward"
            assert not (name == "cumsum" and args[0].is_floating_point())
        return result

    def cpu(self, tensor):
        self.on_host[copy := tensor.clone()] = True
        return copy


def test_the_eraser_and_the_probes_need_nothing_that_a_deterministic_gpu_refuses(monkeypatch):
    x, group = draw(300)
    monkeypatch.setattr(erasure, "ALARM", 0)  # so that it tries its remedies
    with AsOnADeterministicGpu() as gpu, pytest.warns(Notice, match="quick probe"):
        monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: gpu.cpu(tensor))
        erased = Eraser().fit_transform(x, sensitive_features=group)
        assert measure_leakage(erased, sensitive_features=group).worst < 0.8


def test_units_that_are_dead_in_one_group_do_not_go_unnoticed():
    rng = np.random.default_rng(0)
    group, features = rng.integers(2, size=3000), rng.normal(size=(3000, 128)).clip(min=0)
    features[:, :4] *= group[:, None]
    with pytest.warns(Notice, match="still reads the group"):
        Eraser().fit(features, sensitive_features=group)
