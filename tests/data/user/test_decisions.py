import pandas as pd
import pytest

from fairlab.data.user.decisions import Question
from fairlab.data.user.frames import pool_of
from fairlab.errors import InputError


def test_the_remedy_for_an_unreadable_score_does_not_speak_of_training():
    pool = pool_of(pd.DataFrame({"g": [*"mfm"], "risk": ["0.5", "0.25", "high"]}))
    with pytest.raises(InputError, match=r"'high'\. Correct them, or list the value under"):
        Question(["g"], score=["risk"], threshold=0.5).read(pool)
