import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig

from fairlab.sweep.grid import Grid, resolve, without_hydra
from fairlab.train import CONF


def test_each_cell_has_the_settings_that_hydra_composes_for_it(monkeypatch):
    monkeypatch.setattr(HydraConfig.instance(), "cfg", None)
    arguments = ["fairness.weight=null,2.5", "strategy=pcgrad,flea", "protocol.validation=0,0.3"]
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        master = hydra.compose("config", return_hydra_config=True)
        grid = Grid(arguments, GlobalHydra.instance().config_loader(), master)
        points = {point.place: point for point in grid}
        assert len({point.overrides for point in points.values()}) == 8
        assert points[1, 0, 1].settings["split"]["validation"] == 0.3
        for point in points.values():
            config = hydra.compose("config", list(point.overrides), return_hydra_config=True)
            HydraConfig.instance().set_config(config)
            assert point.settings == resolve(without_hydra(config))
