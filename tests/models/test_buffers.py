import numpy as np

from gafcast.models.runtime.buffers import LARGE, blank


def test_a_large_buffer_is_lent_again_only_when_its_last_view_has_gone():
    view = blank(LARGE)[:10][::2]
    address = view.ctypes.data
    others = [blank(LARGE) for _ in range(20)]  # more than any replay leaves spare
    assert not any(np.shares_memory(view, other) for other in others)
    del view
    assert blank(LARGE).ctypes.data == address
