import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets; a test that asks for it is skipped without one."""
    folder = Path(os.environ.get("DAKM_DATA", "no DAKM_DATA"))
    if not folder.is_dir():
        pytest.skip("set DAKM_DATA to the folder of real data sets")
    return folder.resolve()
