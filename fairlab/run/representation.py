"""Measures what a trained network's features leak and retain, and saves them on request."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairlab.data.records import Dataset, Records
from fairlab.datamodule.module import FairDataModule
from fairlab.erasure.erasure import in_blocks
from fairlab.errors import Notice
from fairlab.evaluation import retention
from fairlab.evaluation.leakage import MIN_PEOPLE, Probed, probe_splits
from fairlab.evaluation.separation import pair_accuracy
from fairlab.fitting.sparse_rows import on_host
from fairlab.learners.fair_module import FairModule
from fairlab.models.erased import Erased
from fairlab.store.files import atomic

_HIGH_LEAKAGE = 0.65  # a run against the group says so if its whole interval lies above this


@torch.no_grad()
def probe(learner: FairModule, data: FairDataModule, features_file: Path | None) -> dict[str, Any]:
    """The sections `leakage` and `retained` of `result.json`. It also writes `features_file`."""
    test, _ = data.scored
    if not test or not (learner.has_features or features_file):
        return {}
    # The probes get the rows as they were loaded. Otherwise an attack that corrupts the groups
    # would seem to lower the leakage.
    used = {"train": data.train, "validation": data.validation}
    splits = {name: data.dataset.records[rows.row] for name, rows in used.items() if rows}
    splits["test"] = test

    def embedded(rows: Records) -> Tensor:
        features = learner.members[0].embed(data.tensors(rows).inputs)
        return features if isinstance(features, Tensor) else features[torch.arange(len(rows))]

    if isinstance(backbone := learner.backbone, Erased):
        with backbone.bypassed():
            before = {name: embedded(rows) for name, rows in splits.items()}
        features = {name: in_blocks(backbone.erase, values) for name, values in before.items()}
    else:
        before, features = None, {name: embedded(rows) for name, rows in splits.items()}
    probed = {
        name: Probed(on_host(features[name]), rows.group, rows.label, rows.person)
        for name, rows in splits.items()
    }
    if features_file:
        _save(features_file, data.dataset, splits, probed)
    if not learner.has_features:
        return {}
    return {
        "leakage": _leakage(learner, data, probed),
        "retained": _retained(data.dataset, splits, features, before),
    }


def _leakage(
    learner: FairModule, data: FairDataModule, probed: dict[str, Probed]
) -> dict[str, Any] | None:
    names, test = data.test.schema.groups, probed["test"]
    train, validation = probed["train"], probed.get("validation")
    leakage = probe_splits(
        train, test, validation, names=names, seed=data.seed, device=learner.device
    )
    if leakage is None:
        warnings.warn(
            f"The test rows are too few to measure leakage: two groups need {MIN_PEOPLE} people "
            "each. Add rows, or raise split.test.",
            Notice,
            stacklevel=2,
        )
        return None
    if learner.shapes_features and leakage.interval[0] > _HIGH_LEAKAGE:
        warnings.warn(
            f"The features still reveal the group: a new probe reads it at {leakage.worst:.2f}, "
            "where chance is 0.50. Try fewer features, as with narrow=4, or a higher "
            "fairness.weight for pcgrad, or erase without a fixed strength.",
            Notice,
            stacklevel=2,
        )
    by_group_head = None
    if learner.group_head is not None and learner.group_head.is_trained:
        logits = on_host(learner.group_head(torch.as_tensor(test.features, device=learner.device)))
        by_group_head = pair_accuracy(logits, test.group, *map(names.index, leakage.pair))
    return {"adversary": by_group_head, **asdict(leakage)}


def _retained(
    dataset: Dataset,
    splits: dict[str, Records],
    features: dict[str, Tensor],
    before: dict[str, Tensor] | None,
) -> dict[str, Any]:
    """`before` holds the features that went into an erasure, if there is one."""

    def attributes(of: dict[str, Tensor]) -> float | None:
        if dataset.attributes is None or dataset.test is not None:
            return None
        train, test = (dataset.attributes[splits[name].row] for name in ("train", "test"))
        return retention.attribute_auc(on_host(of["train"]), train, on_host(of["test"]), test)

    neighbours = attributes_before = None
    if before is not None:
        group = splits["test"].group
        neighbours = retention.shared_neighbours(before["test"], features["test"], group)
        attributes_before = attributes(before)
    return {
        "rank": retention.rank(on_host(features["train"])),
        "neighbours": neighbours,
        "attributes": attributes(features),
        "attributes_before": attributes_before,
    }


def _save(
    path: Path, dataset: Dataset, splits: dict[str, Records], probed: dict[str, Probed]
) -> None:
    arrays: dict[str, Any] = {"groups": np.array(dataset.records.schema.groups)}
    for name, rows in splits.items():
        columns = {key: getattr(rows, key) for key in ("row", "person", "label", "group")}
        if dataset.identities:
            identity = dataset.identities[-1 if name == "test" else 0]
            columns |= {key: values[rows.row] for key, values in identity.items()}
        arrays |= {name: probed[name].features, **{f"{name}_{k}": v for k, v in columns.items()}}
    with atomic(path) as scratch:
        np.savez(scratch, **arrays)
