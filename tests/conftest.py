import jax
import pytest
from hypothesis import settings

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def x64():
    """Tests run in float64 unless they switch it off themselves."""
    with jax.enable_x64(True):
        yield
