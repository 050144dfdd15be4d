"""Cut the rows of hubs into pieces, so that kernels only ever see short rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from musigain.kernels.grouping import largest_group


@dataclass(frozen=True)
class Pieces:
    """Piece r is row r, left empty if that is a hub. The hubs' pieces follow, hub by hub."""

    row: Tensor
    start: Tensor
    stop: Tensor
    rows: int
    hubs: Tensor | None = None
    hub_pieces: Tensor | None = None  # how many each hub has

    @classmethod
    def of(cls, indptr: Tensor, longest: int) -> "Pieces":
        start, stop, rows = indptr[:-1], indptr[1:], indptr.shape[0] - 1
        row = torch.arange(rows, device=indptr.device)
        if largest_group(indptr) <= longest:
            return cls(row, start, stop, rows)
        lengths = stop - start
        hubs = (lengths > longest).nonzero().flatten()
        counts = (lengths[hubs] + longest - 1) // longest
        hub = torch.repeat_interleave(counts)
        place = torch.arange(len(hub), device=hub.device) - (counts.cumsum(0) - counts)[hub]
        first = start[hubs[hub]] + place * longest
        last = torch.minimum(first + longest, stop[hubs[hub]])
        return cls(
            torch.cat([row, hubs[hub]]),
            torch.cat([start, first]),
            torch.cat([stop.index_put((hubs,), start[hubs]), last]),
            rows,
            hubs,
            counts,
        )

    def __len__(self) -> int:
        return self.row.shape[0]

    def merge_sums(self, values: Tensor) -> Tensor:
        """From [pieces, ...] to [rows, ...], in place."""
        if self.hubs is None:
            return values
        values[self.hubs] = self._by_hub(values[self.rows :], "sum").to(values.dtype)
        return values.resize_(self.rows, *values.shape[1:])

    def merge_softmax(self, means: Tensor, log_totals: Tensor) -> tuple[Tensor, Tensor]:
        """The same for softmax-weighted means [pieces, heads, c] and their log Σ exp [pieces, heads]."""
        if self.hubs is None:
            return means, log_totals
        own = log_totals[self.rows :]
        peak = self._by_hub(own, "max")
        whole = peak + self._by_hub((own - self._by_piece(peak)).exp(), "sum").log()
        means[self.rows :] *= (own - self._by_piece(whole)).exp()[..., None]
        log_totals[self.hubs] = whole
        return self.merge_sums(means), log_totals.resize_(self.rows, log_totals.shape[1])

    def _by_hub(self, values: Tensor, reduction: str) -> Tensor:
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        return torch.segment_reduce(values, reduction, lengths=self.hub_pieces, unsafe=True)

    def _by_piece(self, values: Tensor) -> Tensor:
        assert self.hub_pieces is not None
        return values.repeat_interleave(self.hub_pieces, 0, output_size=len(self) - self.rows)
