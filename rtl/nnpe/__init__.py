"""HyDRATE's Neural Network Processing Engine."""
