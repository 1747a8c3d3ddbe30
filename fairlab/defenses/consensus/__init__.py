"""A source filter that assumes only that most sources are sound. `verdicts.py` holds the rule."""

from fairlab.defenses.consensus.verdicts import RISK, Verdicts, consensus

__all__ = ["RISK", "Verdicts", "consensus"]
