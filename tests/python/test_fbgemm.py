"""The built-in sparse kernels against results recorded from the real FBGEMM."""

import pytest

from fbgemm import corpus
from shardcheck._core import Registry

ENTRIES = list(corpus.read())


def test_the_corpus_covers_every_fbgemm_operator():
    names = {name for name in Registry.builtin().names() if name.startswith("fbgemm.")}
    assert {op.name for op, _, outputs in ENTRIES if outputs} == names


@pytest.mark.parametrize(("op", "call", "recorded"), ENTRIES)
def test_the_kernel_gives_what_fbgemm_gave(op, call, recorded):
    assert corpus.outcome(op, call) == recorded
