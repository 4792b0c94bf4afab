import logging

import pandas as pd
import pytest

from driftlab.study.census import Observed


@pytest.fixture
def census(tmp_path, caplog):
    """Settings for a census with this text or data frame, and perhaps a table of its sites."""
    caplog.set_level(logging.INFO, "driftlab")

    def written(table, sites=None, **keys):
        for key, each in {"file": table, "sites": sites}.items():
            if each is not None:
                keys[key] = tmp_path / f"{key}.csv"
                keys[key].write_text(each.to_csv() if isinstance(each, pd.DataFrame) else each)
        return Observed(**keys)

    return written
