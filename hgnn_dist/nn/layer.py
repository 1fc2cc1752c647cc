"""The base classes of encoders' layers.

Shapes: S is the number of a block's source nodes, and T of its destinations, which are the first
T sources.
"""

import torch
from torch import Tensor, nn

from hgnn_dist.graph.block import Block, Features, SparseRows
from hgnn_dist.kernels import Kernels, operators
from hgnn_dist.nn.curvature import curvature_from, raw_curvature
from hgnn_dist.nn.relations import RelationNames


def glorot(*shape: int) -> Tensor:
    return nn.init.xavier_uniform_(torch.empty(shape))


def add_root(convolved: Tensor, roots: Tensor, bias: Tensor, block: Block) -> Tensor:
    """Return each destination's own row and a bias, plus its convolved row if it has neighbours.

    A mean that includes the node itself cannot tell a lone node from one whose neighbours resemble
    it. In a sparse graph that is much of what there is to know about a missing link.

    Args:
        convolved: [T, D] rows.
        roots: [S, D] rows.
        bias: [D].
    """
    has_neighbours = (block.indptr.diff() > 0).to(convolved.dtype)
    return (roots[: block.num_dst] + bias).addcmul(has_neighbours[:, None], convolved)


class Layer(nn.Module):
    """A layer in two halves: `transform` maps each node by itself, and `propagate` adds neighbours.

    Evaluation transforms each node once, however many blocks it appears in. A layer that does not
    aggregate is its `transform` alone.

    Args:
        out_dim: The width of the output.
        kernels: "auto" for fused operators, or "reference" for plain torch.
        bfloat16: Take the dense matrix product in bfloat16.
        skip: Mix each node's transformed row into its output, through a trained gate.

    Attributes:
        width: The width of what `transform` returns.
    """

    weight: Tensor

    def __init__(
        self, out_dim: int, kernels: Kernels, bfloat16: bool = False, skip: bool = False
    ) -> None:
        super().__init__()
        self.kernels, self._bfloat16, self.width = kernels, bfloat16, out_dim
        self.gate = nn.Parameter(torch.zeros(out_dim)) if skip else None

    @property
    def curvature(self) -> Tensor | None:
        """The K of the output's space, or None if that is Euclidean."""
        return None

    def add_relations(self, names: RelationNames) -> None:
        """Create the parameters of each relation, if this kind of layer has any."""

    def add_root_weight(self) -> None:
        """Stack `weight` on a second matrix, for the node itself, which doubles `width`."""
        self.weight = nn.Parameter(torch.cat([self.weight.detach(), glorot(*self.weight.shape)]))
        self.width = len(self.weight)

    def transform(self, x: Features, column_scale: Tensor | None = None) -> Tensor:
        """Multiply by the layer's weight.

        Args:
            x: [S, in_dim] dense or sparse rows.
            column_scale: [in_dim] factors to apply to the columns of `x` first.

        Returns:
            [S, width] rows.
        """
        return self._multiply(x, self.weight, column_scale)

    def _multiply(self, x: Features, weight: Tensor, column_scale: Tensor | None) -> Tensor:
        weight = weight if column_scale is None else weight * column_scale
        if isinstance(x, SparseRows):
            return operators(self.kernels, weight).project(x, weight)
        if self._bfloat16:
            return nn.functional.linear(x.bfloat16(), weight.bfloat16()).to(weight.dtype)
        return nn.functional.linear(x, weight)

    def aggregate(self, h: Tensor, block: Block, degrees: Tensor | None) -> Tensor:
        """Combine each destination with its neighbours.

        Args:
            h: [S, width] transformed rows.
            block: The edges from sources to destinations.
            degrees: [S or more] degrees in the whole graph, if the model `needs_degrees`.

        Returns:
            [T, out_dim] rows.
        """
        raise NotImplementedError

    def propagate(self, h: Tensor, block: Block, degrees: Tensor | None = None) -> Tensor:
        """Call `aggregate`, and apply the skip connection if there is one."""
        return self._skip(self.aggregate(h, block, degrees), h)

    def _skip(self, out: Tensor, h: Tensor) -> Tensor:
        if self.gate is None:
            return out
        return out.lerp(h[: out.shape[0], -len(self.gate) :], self.gate.sigmoid())


class FlatLayer(Layer):
    """A Euclidean layer with a [out_dim, in_dim] `weight` and a `bias`."""

    def __init__(
        self, in_dim: int, out_dim: int, kernels: Kernels, bfloat16: bool, skip: bool = False
    ) -> None:
        super().__init__(out_dim, kernels, bfloat16, skip)
        self.weight = nn.Parameter(glorot(out_dim, in_dim))
        self.bias = nn.Parameter(torch.zeros(out_dim))


class CurvedLayer(Layer):
    """A layer whose output rows are log_o of points on the hyperboloid <x,x> = -K."""

    _first_raw_curvature = raw_curvature(1.0)  # for a layer that the first release pickled

    def init_curvature(self, curvature: float, trained: bool) -> None:
        self._first_raw_curvature = raw_curvature(curvature)
        self.raw_curvature = nn.Parameter(torch.tensor(self._first_raw_curvature), trained)

    @property
    def curvature(self) -> Tensor:
        """K, as a scalar tensor. The sectional curvature is -1/K."""
        return curvature_from(self.raw_curvature)


class ModuleLayer(Layer):
    """Any module that is called as `module(x, edge_index)`, as PyTorch Geometric's layers are.

    With `attributes` it is called as `module(x, edge_index, block)`.
    """

    def __init__(
        self, module: nn.Module, in_dim: int, kernels: Kernels, attributes: bool = False
    ) -> None:
        super().__init__(in_dim, kernels)
        self.module, self._attributes = module, attributes

    @property
    def curvature(self) -> Tensor | None:
        curvature = getattr(self.module, "curvature", None)
        return None if curvature is None else torch.as_tensor(curvature)

    def transform(self, x: Features, column_scale: Tensor | None = None) -> Tensor:
        if isinstance(x, SparseRows):
            rows = torch.repeat_interleave(x.indptr.diff(), output_size=len(x.values))
            dense = x.values.new_zeros(len(x.indptr) - 1, self.width)
            x = dense.index_put_((rows, x.columns.long()), x.values)
        return x if column_scale is None else x * column_scale

    def aggregate(self, h: Tensor, block: Block, degrees: Tensor | None) -> Tensor:
        return self.every_row(h, block)[: block.num_dst]

    def every_row(self, h: Tensor, block: Block) -> Tensor:
        """Call the module, which returns a row for each of the S sources."""
        return self.module(h, block.edge_index(), *[block] * self._attributes)
