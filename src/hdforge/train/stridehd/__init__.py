"""StrideHD training."""
