"""The attacks' objectives as the papers print them: dense matrices and autograd. They share no product code."""

import torch
from torch.nn.functional import cross_entropy, pairwise_distance


def normalize(adjacency):
    scale = (adjacency.sum(1) + 1).rsqrt()
    normalized = scale[:, None] * adjacency * scale
    normalized.diagonal().add_(scale.square())
    return normalized


def embed(adjacency, x, rows, depth=2):
    """Only the rows that the objective reads are multiplied out, so the baseline is a fair one."""
    normalized = normalize(adjacency)
    weights = normalized[rows]
    for _ in range(depth - 1):
        weights = weights @ normalized
    return weights @ x


def peega_loss(adjacency, x, nodes, lam=0.02, p=2, depth=2):
    """Eq. 8 as a function of the attacked adjacency and features."""
    clean = embed(adjacency, x, slice(None), depth)
    slot, neighbour = adjacency[nodes].nonzero(as_tuple=True)
    own, neighbours = embed(adjacency, x, nodes, depth), clean[neighbour]

    def loss(adjacency, x):
        now = embed(adjacency, x, nodes, depth)
        return pairwise_distance(now, own, p).sum() + lam * pairwise_distance(now[slot], neighbours, p).sum()

    return loss


def meta_loss(train, labels, outer, first, second, steps=100, lr=0.1, momentum=0.9):
    """`outer(logits)` after training Â²X W₁W₂ on the training nodes, differentiable through every step."""

    def loss(adjacency, x):
        normalized = normalize(adjacency)
        z = normalized @ (normalized @ x)
        weights = [first.clone().requires_grad_(), second.clone().requires_grad_()]
        velocities = [0, 0]
        for _ in range(steps):
            inner = cross_entropy(z[train] @ weights[0] @ weights[1], labels[train])
            grads = torch.autograd.grad(inner, weights, create_graph=True)
            velocities = [momentum * v + g for v, g in zip(velocities, grads, strict=True)]
            weights = [w - lr * v for w, v in zip(weights, velocities, strict=True)]
        return outer(z @ weights[0] @ weights[1])

    return loss


def flip_scores(loss, adjacency, x):
    """The first-order gain of flipping each pair and each feature entry."""
    adjacency, x = adjacency.detach().requires_grad_(), x.detach().requires_grad_()
    by_adjacency, by_x = torch.autograd.grad(loss(adjacency, x), [adjacency, x])
    with torch.no_grad():
        pairs = (by_adjacency + by_adjacency.T).mul_(1 - 2 * adjacency)
        return pairs.fill_diagonal_(-torch.inf), by_x * (1 - 2 * x)


def best(scores):
    """The place of the largest entry, by way of the row maxima, which is faster than one argmax."""
    row = int(scores.amax(1).argmax())
    return row * scores.shape[1] + int(scores[row].argmax())


def greedy(loss, adjacency, x, budget):
    """Algorithm 1. Returns the attacked adjacency and features."""
    adjacency, x = adjacency.clone(), x.clone()
    pairs_done, entries_done = [], []
    for _ in range(budget):
        pairs, entries = flip_scores(loss, adjacency, x)
        for scores, done in ((pairs, pairs_done), (entries, entries_done)):
            scores.view(-1)[done] = -torch.inf
        if pairs.max() >= entries.max():
            i, j = divmod(best(pairs), len(x))
            adjacency[i, j] = adjacency[j, i] = 1 - adjacency[i, j]
            pairs_done += [i * len(x) + j, j * len(x) + i]
        else:
            entries_done.append(best(entries))
            x.view(-1)[entries_done[-1]] = 1 - x.view(-1)[entries_done[-1]]
    return adjacency, x
