import pytest
from hypothesis import settings

from driftband.core import model
from driftband.kernels.layout import PLAIN
from driftband.kernels.runtime.constants import as_constants

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def _compiled_apart_if_usual(layout):
    """Each layout costs seconds to compile, so the rarer ones share the general kernel here.

    tests/core/test_compilation.py checks that this changes no result.
    """
    is_usual = layout.sizes == PLAIN and layout.motion.is_linear
    return as_constants(layout) if is_usual else layout


model.as_constants = _compiled_apart_if_usual


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a subject with kernels of its own on one worker, so that they are compiled once."""
    for item in items:
        for subject in {"audits", "checking", "games", "learners"} & {*item.path.parts[-3:-1]}:
            item.add_marker(pytest.mark.xdist_group(subject))
