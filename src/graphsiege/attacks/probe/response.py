"""How the victim answers a new edge, learnt from the flips tried so far."""

import torch
from torch import Tensor

from graphsiege.attacks.probe.observation import Observation

# What is kept of the earlier rounds' evidence in each new one.
MEMORY = 0.95
RIDGE = 1e-4
# A node's quirk is its mean error as a sender, as if so many more tries had shown none.
DOUBT = 2.0


class Traits:
    """What a node's answer to an edge, and its effect on the other end, are guessed from."""

    def __init__(self, seen: Observation, fixed: list[Tensor]) -> None:
        self.vectors = torch.stack([seen.logits, *fixed, *map(seen.averaged, fixed)], 2)
        """[nodes, classes, vectors]: its logits, those that depend on its features alone, and its neighbours' mean."""
        size = seen.sizes + 1
        # Networks divide by an end's degree, by its root, or not at all.
        self.sending = torch.cat([torch.ones_like(size), size.rsqrt(), 1 / size], 1)
        self.receiving = torch.cat([1 / size, size.rsqrt(), torch.ones_like(size)], 1)

    def sent(self, nodes: Tensor) -> Tensor:
        """[nodes, classes, terms]."""
        return (self.vectors[nodes, :, :, None] * self.sending[nodes, None, None]).flatten(2)

    def terms(self, receivers: Tensor, senders: Tensor) -> Tensor:
        """[pairs, classes, terms]: the change in the receiver's logits is taken to be a weighted sum of these."""
        messages = self.sent(senders)[..., None] * self.receiving[receivers, None, None]
        return torch.cat([messages.flatten(2), self.kept(receivers)], 2)

    def kept(self, nodes: Tensor) -> Tensor:
        """The terms that do not depend on the other end."""
        return (self.vectors[nodes, :, :, None] * self.receiving[nodes, None, None, :1]).flatten(2)


class Response:
    """A linear model of those terms, times a gate for each band of similarity between the two ends' features.

    The gates find out whether the victim drops the edges between unlike nodes.
    """

    def __init__(self, traits: Traits, bands: int) -> None:
        vectors = traits.vectors.shape[2]
        self.of_messages = traits.vectors.new_zeros(vectors, traits.sending.shape[1], traits.receiving.shape[1])
        self.of_own = traits.vectors.new_zeros(vectors)
        # Until there is evidence, the ends mix their logits as in a GCN.
        self.of_messages[0, 1, 1], self.of_own[0] = 1, -1
        count = self.of_messages.numel() + vectors
        self.gram = traits.vectors.new_zeros(count, count, dtype=torch.float64)
        self.moments = self.gram.new_zeros(count)
        self.found = traits.vectors.new_full((bands,), 1e-3)
        self.expected = self.found.clone()
        # What each node sends beyond what the terms say.
        self.quirks = traits.vectors.new_zeros(traits.vectors.shape[:2])
        self.tries = traits.vectors.new_full((len(self.quirks),), DOUBT)

    @property
    def gates(self) -> Tensor:
        ratios = (self.found / self.expected).clamp(min=1e-3)
        return ratios / ratios.max()

    def change(self, traits: Traits, receivers: Tensor, senders: Tensor) -> Tensor:
        """[classes, receivers, senders] before the gate, for senders [1 or receivers, any number]."""
        messages = traits.sent(senders.flatten()) @ self.of_messages.flatten(0, 1)
        messages[:, :, 0] += self.quirks[senders.flatten()]
        messages = messages.permute(2, 1, 0).contiguous().unflatten(2, senders.shape)
        change = (traits.kept(receivers) @ self.of_own).T.contiguous()[:, :, None]
        for message, scale in zip(messages, traits.receiving[receivers].T.contiguous(), strict=True):
            change = torch.addcmul(change, message, scale[:, None])
        return change

    def loudness(self, traits: Traits) -> Tensor:
        """How far each node would move the logits of a typical other one."""
        weights = traits.sending @ (self.of_messages @ traits.receiving.mean(0)).T
        return (traits.vectors * weights[:, None]).sum(2).norm(dim=1)

    def learn(self, traits: Traits, receivers: Tensor, senders: Tensor, bands: Tensor, changes: Tensor) -> None:
        """From some added edges, their bands, and the changes [pairs, classes] that they made at the receivers."""
        if not changes.any():
            return
        terms = traits.terms(receivers, senders)
        gated = (terms * self.gates[bands, None, None]).flatten(0, 1).double()
        self.gram = MEMORY * self.gram + gated.T @ gated
        self.moments = MEMORY * self.moments + gated.T @ changes.flatten().double()
        ridge = torch.diag(RIDGE * self.gram.diagonal() + 1e-12)
        weights = torch.linalg.solve(self.gram + ridge, self.moments).to(terms)
        of_messages, self.of_own = weights.split([self.of_messages.numel(), len(self.of_own)])
        self.of_messages = of_messages.view_as(self.of_messages)
        guesses = terms @ weights
        gates, scales = self.gates[bands, None], traits.receiving[receivers, :1]
        missed = (changes - gates * (guesses + scales * self.quirks[senders])) * gates / scales
        self.tries.index_add_(0, senders, gates[:, 0].square())
        self.quirks.index_add_(0, senders, missed / self.tries[senders, None])
        self.found.index_add_(0, bands, (guesses * changes).sum(1))
        self.expected.index_add_(0, bands, guesses.square().sum(1))
