"""HGCN as the paper writes it: float64, ambient coordinates, an explicit K, one node at a time.

It shares no code with the package, which works in other coordinates at K = 1.
"""

import torch


def inner(x, y):
    return (x[..., 1:] * y[..., 1:]).sum(-1, keepdim=True) - x[..., :1] * y[..., :1]


def pad(spatial):
    return torch.nn.functional.pad(spatial, (1, 0))


def origin(dim, k):
    return torch.cat([k.sqrt()[None], k.new_zeros(dim)])


def exp(x, v, k):
    square = inner(v, v) / k
    tiny = square < 1e-12
    norm = torch.where(tiny, 1.0, square).sqrt()
    cosh = torch.where(tiny, 1 + square / 2, norm.cosh())
    return cosh * x + torch.where(tiny, 1 + square / 6, norm.sinh() / norm) * v


def log(x, y, k):
    cosh = -inner(x, y) / k
    tiny = cosh < 1 + 1e-7
    angle = torch.where(tiny, 2.0, cosh).acosh()
    return torch.where(tiny, 1 - (cosh - 1) / 3, angle / angle.sinh()) * (y - cosh * x)


def transport(x, y, v, k):
    return v + inner(y, v) / (k - inner(x, y)) * (x + y)


def distance(x, y, k):
    return k.sqrt() * (-inner(x, y) / k).acosh().squeeze(-1)


def transformed(sources, weight, bias, k):
    """The points h. `bias` is the spatial part of a point at K = 1."""
    o = origin(len(weight), k)
    bias_point = k.sqrt() * torch.cat([(1 + bias @ bias).sqrt()[None], bias])
    h = exp(o, pad(sources @ weight.T), k)
    return exp(h, transport(o, h, log(o, bias_point, k), k), k)


def moved(row, angles, shift, k):
    """A rotated tangent vector, and its point after the Lorentz boost that takes o to `shift`."""
    planes = [torch.stack([a.cos(), -a.sin(), a.sin(), a.cos()]).view(2, 2) for a in angles]
    rotated = torch.block_diag(*planes, torch.eye(len(row) % 2, dtype=row.dtype)) @ row
    time = (1 + shift @ shift).sqrt()
    spatial = torch.eye(len(row), dtype=row.dtype) + shift.outer(shift) / (1 + time)
    boost = torch.column_stack([torch.cat([time[None], shift]), torch.cat([shift[None], spatial])])
    return rotated, boost @ exp(origin(len(row), k), pad(rotated), k)


def layer(sources, neighbours, weight, bias, attention, k, local=True):
    """Returns log_o y, without its zero. No `attention` means equal weights."""
    o, h = origin(len(weight), k), transformed(sources, weight, bias, k)
    u = log(o, h, k)[:, 1:]
    out = []
    for i, others in enumerate(neighbours):
        around, at = [i, *others], h[i] if local else o
        weights = h.new_ones(len(around)) / len(around)
        if attention is not None:
            logits = u[i] @ attention[0] + u[around] @ attention[1]
            weights = torch.nn.functional.leaky_relu(logits, 0.2).softmax(0)
        out.append(exp(at, weights @ log(at, h[around], k), k))
    return log(o, torch.stack(out), k)[:, 1:]
