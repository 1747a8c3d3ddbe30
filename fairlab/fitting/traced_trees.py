"""LightGBM's trees as operations on tensors, which `torch.export` can follow."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor

if TYPE_CHECKING:
    from lightgbm import Booster


def raw_scores(booster: "Booster", features: Tensor) -> Tensor:
    """(n, outputs), for features (n, width) that hold no categories and no NaN."""
    nodes = booster.trees_to_dataframe()
    names = pd.Index(nodes["node_index"])
    roots, column, threshold, value, left, right = (
        torch.tensor(np.asarray(values), device=features.device)
        for values in (
            np.flatnonzero(nodes["node_depth"] == 1),
            pd.Index(booster.feature_name()).get_indexer(nodes["split_feature"]).clip(0),
            nodes["threshold"].astype(float),
            nodes["value"].astype(float),
            *(  # a leaf leads to itself
                names.get_indexer(nodes[side].where(nodes[side].notna(), names))
                for side in ("left_child", "right_child")
            ),
        )
    )
    node = roots.expand(features.shape[0], -1)
    for _ in range(nodes["node_depth"].max() - 1):
        goes_left = features.gather(1, column[node]).double() <= threshold[node]
        node = torch.where(goes_left, left[node], right[node])
    return value[node].unflatten(1, (-1, booster.num_model_per_iteration())).sum(1).to(features)
