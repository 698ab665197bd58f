"""JAX functions: their ranks, traces and shadows."""

import jax
import jax.numpy as jnp
import pytest

from shardcheck import NotJudged, Refuted, check


def test_jax_collectives_go_by_axis_name():
    def project(x, weight):
        return jax.lax.psum(x @ weight, "tp")

    examples = (project, jnp.zeros((4, 6)), jnp.zeros((6, 3)))
    mesh = {"dp": 2, "tp": 3}
    check(*examples, mesh=mesh, rule="[S(0), S(1)], [R, S(0)] -> [S(0), R]", trials=16)
    with pytest.raises(Refuted):
        check(*examples, mesh=mesh, rule="[S(1), R], [S(0), R] -> [R, R]")
    with pytest.raises(NotJudged, match="equal shape"):
        check(*examples, mesh={"tp": 4}, rule="S(1), S(0) -> R")
