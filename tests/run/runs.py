"""Runs of the whole pipeline inside the test's process."""

from fairlab import load
from fairlab.learners.degendering import Degendering
from fairlab.models.tables import MLP
from fairlab.run.assemble import prepare_data, prepare_learner
from fairlab.run.execute import execute
from fairlab.targets import build
from fairlab.train import compose

TABLE = "dataset=toy_table", "dataset.rows=503", "trainer.max_epochs=3", "batch_size=64"
FACES = (
    *("dataset=toy_faces", "dataset.rows=101", "dataset.size=8", "model.channels=[4,8]"),
    *("batch_size=16", "trainer.max_epochs=3"),
)
WITHOUT_DROPOUT = "learner._target_=tests.run.runs.WithoutDropout"


class WithoutDropout(Degendering):
    def __init__(self, **options):
        super().__init__(**options)
        self.group_head[2].p = 0


class Activated(MLP):
    def __init__(self, activation, **options):
        super().__init__(**options)
        self.append(activation)


def assembled(settings):
    data = prepare_data(settings, build(settings["dataset"]), "cpu")
    return prepare_learner(settings, data), data


def run(folder, *overrides):
    return execute(compose(*overrides), folder, quiet=True)


def state_in(folder, *trust):
    return load(folder, trust=trust).predictor.committee.state_dict()
