"""The learners of the stored checkpoints: each one's class, its objects and its other options."""

from torch import nn

from fairlab.learners.adversarial import Adversarial
from fairlab.learners.degendering import Degendering
from fairlab.learners.dro import DRO
from fairlab.learners.ensemble import Ensemble
from fairlab.learners.erase import Erase
from fairlab.learners.feature_degendering import FeatureDegendering
from fairlab.learners.hterm import HTerm
from fairlab.learners.plain import Plain
from fairlab.learners.postprocessed import Postprocessed
from fairlab.learners.regularized import Regularized
from fairlab.learners.resampled import Resampled
from fairlab.models.tables import MLP, Linear
from fairlab.models.trees import BoostedTrees


def linear():
    return {"backbone": Linear(4)}


def trees():
    return {"backbone": BoostedTrees(4, [3], max_rounds=4, learning_rate=0.5, leaves=4)}


def network():
    return {"backbone": MLP(4, [6])}


def own_network():
    return {"backbone": nn.Sequential(nn.Linear(4, 6), nn.ReLU()), "width": 6}


def ensemble_of(make):
    def objects():
        learner = Regularized(**make(), max_gap=0.02)
        return {"learner": learner, "backbones": [make()["backbone"] for _ in range(2)]}

    return objects


LEARNERS = {
    "degendering": (Degendering, own_network, {}),
    "feature-degendering": (FeatureDegendering, network, {}),
    "erase": (Erase, network, {"max_gap": 0.0, "strength": 0.0}),
    "plain": (Plain, linear, {}),
    "plain-trees": (Plain, trees, {"class_weight": 2.0}),
    "regularized": (Regularized, linear, {}),
    "regularized-trees": (Regularized, trees, {}),
    "regularized-network": (Regularized, network, {"max_gap": 0.02}),
    "postprocessed": (Postprocessed, network, {}),
    "postprocessed-odds": (Postprocessed, linear, {"constraint": "equalized_odds"}),
    "resampled": (Resampled, linear, {}),
    "adversarial": (Adversarial, linear, {}),
    "hterm": (HTerm, linear, {"sources": 3}),
    "dro": (DRO, linear, {"sources": 3, "max_corrupted": 1}),
    "ensemble": (Ensemble, ensemble_of(linear), {}),
    "ensemble-of-networks": (Ensemble, ensemble_of(network), {}),
}
