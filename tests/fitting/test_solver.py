import pytest
import torch

from fairlab.errors import Notice
from fairlab.fitting import solver
from fairlab.fitting.solver import minimise, whitener


@pytest.mark.parametrize("price", [0.0, 0.1, 1.0, 100.0])
@pytest.mark.parametrize(
    "curvature", [torch.eye(6).expand(30, 6, 6), torch.eye(6)], ids=["each", "one"]
)
def test_reaches_the_closed_form_minimum_of_a_quadratic_plus_an_absolute_value(price, curvature):
    torch.manual_seed(0)
    root, centre, normal = torch.randn(30, 12, 6), torch.randn(30, 6), torch.randn(30, 6)
    hessian = root.mT @ root / 12

    def evaluate(p, w):
        slope = torch.einsum("pij,pj->pi", hessian[p], w - centre[p])
        loss, gap = (slope * (w - centre[p])).sum(1) / 2, price * (normal[p] * w).sum(1)
        return torch.stack([loss, gap], 1), torch.stack([slope, price * normal[p]], 1)

    found = minimise(evaluate, torch.zeros(30, 6), curvature, tolerance=1e-7)

    give = torch.linalg.solve(hessian, normal)
    force = ((normal * centre).sum(1) / (normal * give).sum(1)).clamp(-price, price)
    torch.testing.assert_close(found, centre - force[:, None] * give, atol=1e-2, rtol=0)


def test_whitening_ignores_scale_and_drops_zero_and_repeated_columns():
    torch.manual_seed(0)
    x = torch.randn(200, 3) * torch.tensor([1e-4, 1, 1e4])
    x = torch.cat([x, x[:, 1:2], torch.zeros(200, 1)], 1)
    white = x @ whitener(x.T @ x / 200)
    torch.testing.assert_close(white.T @ white / 200, torch.eye(3), atol=1e-4, rtol=0)


def test_an_unfinished_fit_gives_a_notice_unless_a_rough_one_was_asked_for(monkeypatch, recwarn):
    def evaluate(_, w):
        loss, slope = (w - 1).cosh().sum(1), (w - 1).sinh()
        return torch.stack([loss, 0 * loss], 1), torch.stack([slope, 0 * slope], 1)

    def solve(**options):
        minimise(evaluate, torch.full((1, 2), 4.0), torch.eye(2)[None], tolerance=1e-7, **options)

    solve()
    solve(max_iterations=2)
    assert not recwarn
    monkeypatch.setattr(solver, "MAX_ITERATIONS", 2)
    with pytest.warns(Notice, match="converged"):
        solve()
