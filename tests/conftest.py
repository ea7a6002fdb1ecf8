import matplotlib
import pytest
from helpers import SOLVERS
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=SOLVERS)
def options(request):
    """Each solver in turn."""
    return SOLVERS[request.param]()
