"""What makes a new node look like a real one, by itself and beside its neighbours."""

import torch
from torch import Tensor

from graphsiege.attacks.knowledge import Knowledge
from graphsiege.graph.constraints import Constraints
from graphsiege.graph.perturbations.new_nodes import assigned_columns
from graphsiege.graph.scaling import Scaling
from graphsiege.graph.similarity import pair_products, unit_rows
from graphsiege.graph.valid_rows import categories, number_marks, typical_row
from graphsiege.graph.value_ranges import ValueRanges
from graphsiege.numerics.sparse import SparseMatrix

# A new row has no more nonzero features than this share of the real rows.
SPARSITY_QUANTILE = 0.95
SAMPLED_EDGES = 20_000
# So that a filter which rounds in another way keeps the edge too.
COSINE_SLACK = 1e-4
# How hard a row is pulled towards a neighbour that it is too unlike, in each attempt.
PULLS = (0.05, 0.05, 0.1, 0.1, 0.2, 0.3, 0.6, 2.0)


class Disguise:
    """Rows are in the user's units. Cosines are between scaled ones, which is what our own filters compare."""

    def __init__(self, knowledge: Knowledge, constraints: Constraints, similarity: float, realistic: bool) -> None:
        graph, encoding = knowledge.graph, knowledge.encoding
        self.x, self.realistic = graph.x, realistic
        self.ranges, self.typical = ValueRanges.of(self.x), typical_row(graph, encoding)
        self.free = torch.ones_like(graph.binary_columns)
        self.free[assigned_columns(constraints)] = False
        self.free[list(number_marks(encoding).values())] = False
        groups = categories(graph, encoding)
        for group in groups:
            self.free[group] = bool(self.free[group].all())
        self.groups = [group for group in groups if self.free[group[0]]]
        self.is_number = self.free & ~graph.binary_columns
        self.may_be_zero = self.free & (self.ranges.lowest <= 0) & (self.ranges.highest >= 0)
        self.may_be_zero[[column for group in groups for column in group]] = False
        self._measure_rows()

        self.scaling = Scaling.fit(self.x, knowledge.task.scaling)
        self.directions = unit_rows(self.scaling(self.x))
        some_edges = graph.edges[:: 1 + graph.num_edges // SAMPLED_EDGES]
        usual = pair_products(self.directions, some_edges).median().item() if len(some_edges) else 0
        self.least_cosine = max(0.0, min(similarity, usual))

    def _measure_rows(self) -> None:
        x, typical = self.x, self.typical
        # Each stored entry's squared distance from the typical value, less what a zero there would have.
        beyond_zero = (x.values.double() - typical[x.col]).square() - typical[x.col].double().square()
        squares = x.column_sums(beyond_zero) + x.shape[0] * typical.double().square()
        unusual = x.column_sums((x.values != typical[x.col]).double() - (typical[x.col] != 0).double())
        unusual = unusual + x.shape[0] * (typical != 0)
        # How far a column's values lie from the typical one, where they differ from it. 1 for a binary column.
        self.units = torch.where(squares > 0, (squares / unusual.clamp(min=1)).sqrt(), 1).to(x.values)
        weights = self.is_number / self.units.double().square()
        distances = x.with_values(beyond_zero * weights[x.col]).row_sums() + weights @ typical.double().square()
        self.radius = distances.max().clamp(min=0).sqrt().item()
        counts = x.with_values(self.may_be_zero[x.col].to(x.values)).row_sums()
        self.fewest = int(counts.min()) if self.realistic else 0
        self.most = int(counts.quantile(SPARSITY_QUANTILE, interpolation="higher"))

    def nearest(self, wished: Tensor) -> Tensor:
        """Valid rows near the wished ones."""
        columns = torch.arange(wished.shape[1], device=wished.device)
        rows = self.ranges.nearest(columns, wished)
        if self.realistic:
            urge = torch.where(self.may_be_zero & (rows != 0), (wished / self.units).abs(), 0)
            kept = torch.zeros_like(rows, dtype=torch.bool).scatter_(
                1, urge.topk(self.most, sorted=False).indices, True
            )
            rows = rows.masked_fill(self.may_be_zero & ~kept, 0)
        if self.realistic and self.is_number.any():
            offsets = (rows - self.typical) * self.is_number
            excess = (1 - self.radius / (offsets / self.units).norm(dim=1, keepdim=True).clamp(min=1e-12)).relu()
            rows = self.ranges.nearest(columns, torch.where(rows != 0, rows - excess * offsets, rows))
        for group in self.groups:
            words = wished[:, group]
            rows[:, group] = torch.zeros_like(words).scatter_(1, words.argmax(1, keepdim=True), 1)
        return torch.where(self.free, rows, self.typical)

    def likeness(self, rows: SparseMatrix, hosts: Tensor) -> Tensor:
        """[rows, hosts]: each cosine as a share of the least that is allowed."""
        cosines = self.directions.rows(hosts) @ unit_rows(self.scaling(rows)).dense.T
        return self._as_shares(cosines.T, hosts)

    def passes(self, rows: Tensor, owners: Tensor, hosts: Tensor) -> Tensor:
        """A mask of the edges from `rows[owners]` to `hosts` that a similarity filter keeps."""
        own, theirs = unit_rows(self.scaling(SparseMatrix.from_dense(rows))).dense, self.directions.rows(hosts)
        products = theirs.values * own[owners[theirs.row], theirs.col]
        return self._as_shares(rows.new_zeros(len(hosts)).index_add_(0, theirs.row, products), hosts) >= 1

    def _as_shares(self, cosines: Tensor, hosts: Tensor) -> Tensor:
        if not self.least_cosine:
            return torch.ones_like(cosines)
        # No row is like one without features, and that must not make its node safe.
        is_blank = self.directions.pattern.counts[hosts] == 0
        return (cosines / (self.least_cosine + COSINE_SLACK)).masked_fill(is_blank, 1)

    def blended_in(self, wished: Tensor, steps: Tensor, owners: Tensor, hosts: Tensor) -> tuple[Tensor, Tensor]:
        """Valid rows that resemble their hosts if they can, and a mask of the edges that are then in order.

        `steps` [rows, 1] says how far each wish lies outside the valid rows, and so how hard it must be pulled.
        """
        rows, wished = self.nearest(wished), wished.clone()
        passing = self.passes(rows, owners, hosts)
        for pull in PULLS:
            if passing.all():
                break
            pulled, places = owners[~passing].unique(return_inverse=True)
            theirs = self.x.rows(hosts[~passing])
            sums = SparseMatrix.from_entries(
                places[theirs.row], theirs.col, theirs.values, (len(pulled), rows.shape[1])
            )
            towards = sums.dense - torch.bincount(places)[:, None] * self.typical
            wished[pulled] += pull * (1 + steps[pulled]) * towards
            rows[pulled] = self.nearest(wished[pulled])
            affected = torch.isin(owners, pulled)
            passing[affected] = self.passes(rows[pulled], torch.searchsorted(pulled, owners[affected]), hosts[affected])
        is_full_enough = ((rows != 0) & self.may_be_zero).sum(1) >= self.fewest
        return rows, passing & is_full_enough[owners]
