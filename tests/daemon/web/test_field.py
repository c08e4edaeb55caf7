import numpy as np
import pytest
from pyts.image import GramianAngularField

from gafcast.daemon.web.field import LARGEST_SIDE, field_of
from tests.streams import traffic


@pytest.mark.parametrize("length", [48, 700])
def test_the_field_is_that_of_pyts(length):
    window = traffic(length)
    theirs = GramianAngularField(min(length, LARGEST_SIDE), method="summation")
    np.testing.assert_allclose(field_of(1e-12 * window), theirs.transform([window])[0], atol=1e-6)
