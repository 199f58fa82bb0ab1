"""StrideHD training."""

from hdforge.train.stridehd.paper import Trained, train

__all__ = ["Trained", "train"]
