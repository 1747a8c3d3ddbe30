import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fairlab.speed.threads import one_blas_thread


def blas_threads():
    """Leaves out a BLAS that was built without threads, like the one that comes with TorchJD."""
    pools = [pool for pool in threadpool_info() if pool.get("threading_layer") != "disabled"]
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


def test_the_callers_blas_threads_come_back_even_after_an_error():
    with threadpool_limits(2, "blas"):
        with pytest.raises(np.linalg.LinAlgError), one_blas_thread():
            assert 1 in blas_threads()
            np.linalg.inv(np.zeros((2, 2)))
        assert blas_threads() == {2}
