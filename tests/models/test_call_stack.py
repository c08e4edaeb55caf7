import resource

from gafcast.models.runtime.call_stack import with_stack_room

DEPTH, CALLS = 500, 3000


def leaf(a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0):
    """Its frame is no smaller than its caller's, so it is the first to cross into a new chunk."""


def call_at_every_depth(depth):
    for _ in range(CALLS):
        leaf()
    return 1 + call_at_every_depth(depth - 1) if depth else 0


def test_a_hot_call_faults_in_no_memory_at_any_depth():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert with_stack_room(lambda: call_at_every_depth(DEPTH)) == DEPTH
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < CALLS
