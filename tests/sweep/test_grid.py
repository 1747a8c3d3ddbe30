import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig

from fairlab.sweep.grid import Grid, resolve, without_hydra
from fairlab.train import CONF


@pytest.mark.parametrize(
    "arguments",
    [
        "fairness.weight=null,2.5 strategy=pcgrad,flea protocol.validation=0,0.3",
        "split={test:0.3},{validation:0.2} seed=0,1 +added=1,2",
        "split.test=0.1,0.4 seed=0,1 split={test:0.3} model=mlp,cnn ~trainer.max_steps",
    ],
)
def test_each_cell_has_the_settings_that_hydra_composes_for_it(arguments, monkeypatch):
    monkeypatch.setattr(HydraConfig.instance(), "cfg", None)
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        master = hydra.compose("config", return_hydra_config=True)
        points = sorted(Grid(arguments.split(), GlobalHydra.instance().config_loader(), master))
        assert len({tuple(point.overrides) for point in points}) == 8
        assert len({point.overrides[0] for point in points[:4]}) == 1  # the first varies slowest
        for point in points:
            config = hydra.compose("config", point.overrides, return_hydra_config=True)
            HydraConfig.instance().set_config(config)
            assert point.settings == resolve(without_hydra(config))
