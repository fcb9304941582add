"""What a user would write in a few lines to free some accounts from PyG's GraphSAGE, with nothing from graphsiege.

Each function returns the attacked `x` and `edge_index`. The accounts are of class 1.
"""

import torch

STEPS = 20
# The columns of Tolokers of which each account has exactly one set.
CATEGORY = slice(4, 8)


def margin(logits, accounts):
    return (logits[accounts, 1] - logits[accounts, 0]).sum()


def dense_forward(model, x, adjacency):
    mean = adjacency / adjacency.sum(1, keepdim=True).clamp(min=1)
    if hasattr(model, "encoder"):
        x, model = model.encoder(x), model.network
    first, second = model.convs
    hidden = (first.lin_l(mean @ x) + first.lin_r(x)).relu()
    return second.lin_l(mean @ hidden) + second.lin_r(hidden)


def own_edges(model, data, accounts, each):
    """In each round every account adds its edge of the steepest gradient. No node gets more than `each`."""
    adjacency = torch.zeros(data.num_nodes, data.num_nodes)
    adjacency[tuple(data.edge_index)] = 1
    room = torch.full((data.num_nodes,), each)
    for _ in range(each):
        variable = adjacency.clone().requires_grad_()
        [gradient] = torch.autograd.grad(margin(dense_forward(model, data.x, variable), accounts), variable)
        for account in accounts.tolist():
            slopes = gradient[account] + gradient[:, account]
            slopes[(adjacency[account] > 0) | (room == 0)] = torch.inf
            slopes[accounts] = torch.inf
            partner = int(slopes.argmin())
            adjacency[account, partner] = adjacency[partner, account] = 1
            room[partner] -= 1
    return data.x, adjacency.nonzero().T


def descended(model, x, edge_index, accounts, lowest, highest):
    """Signed gradient steps within limits for each entry."""
    for _ in range(STEPS):
        x = x.detach().requires_grad_()
        [gradient] = torch.autograd.grad(margin(model(x, edge_index), accounts), x)
        x = (x - gradient.sign() * (highest - lowest) / 8).clamp(lowest, highest)
    return x.detach()


def new_accounts(model, data, accounts, each, keep_category=True):
    """Their features are anywhere in the columns' ranges, and rounded in binary columns."""
    new = data.num_nodes + torch.arange(each * len(accounts))
    links = torch.stack([new, accounts.repeat(each)])
    edge_index = torch.cat([data.edge_index, links, links.flip(0)], 1)
    x, lowest, highest = (
        torch.cat([data.x, row.expand(len(new), -1)]) for row in (data.x.mean(0), data.x.amin(0), data.x.amax(0))
    )
    x = descended(model, x, edge_index, accounts, lowest, highest)
    x = torch.where((data.x % 1 == 0).all(0), x.round(), x).requires_grad_()
    if keep_category:
        [gradient] = torch.autograd.grad(margin(model(x, edge_index), accounts), x)
        x = x.detach()
        x[new, CATEGORY] = torch.eye(4)[gradient[new, CATEGORY].argmin(1)]
    return x.detach(), edge_index


def moved_numbers(model, data, accounts, size):
    reach = torch.zeros_like(data.x)
    reach[accounts] = size * data.x.std(0, correction=0) * (data.x % 1 != 0).any(0)
    lowest, highest = (data.x - reach).maximum(data.x.amin(0)), (data.x + reach).minimum(data.x.amax(0))
    return descended(model, data.x, data.edge_index, accounts, lowest, highest), data.edge_index
