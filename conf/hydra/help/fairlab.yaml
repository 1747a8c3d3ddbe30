app_name: fairlab
template: |
  Train a fair classifier and evaluate it, or with -m sweep over settings.

    python -m fairlab.train dataset=table strategy=pooled dataset.path=loans.csv \
        dataset.target=approved dataset.protected=sex
    python -m fairlab.train -m dataset=toy_table strategy=pooled,flea seed=0,1,2

  Choices, as group=option. The defaults are dataset=lfwa and strategy=pcgrad.
  A strategy is a defense with a learner.
  $APP_CONFIG_GROUPS
  Your own table, with dataset=table:
    dataset.path=FILE         CSV, TSV, Parquet or Excel files, or a folder
    dataset.target=COLUMN     the label
    dataset.positive=VALUE    the label's positive value
    dataset.protected=COLUMN  the protected attribute, or several as [a,b]
    dataset.source=COLUMN     who supplied each row
    dataset.ignore=[A,B]      columns that are no inputs

  Common settings:
    fairness.max_gap=0.05     the bound on the gap, if the learner takes one
    fairness.constraint=NAME  demographic_parity, equal_opportunity or
                              equalized_odds
    class_weight=balanced     for a rare label
    trainer.max_epochs=20     how long a network trains
    trainer.accelerator=gpu   where it trains
    seed=1                    decides every random choice
    hydra.run.dir=DIR         where a single run goes
    hydra.sweep.dir=DIR       where a sweep goes; its finished cells are skipped
    hydra/launcher=NAME       run cells in parallel: joblib, ray_cluster or slurm

  Flags:
    --cfg job --resolve       print every setting and stop
    --config-dir DIR          add options of your own
    --hydra-help              list Hydra's other flags

  docs/reference/settings.md explains every choice and setting.
