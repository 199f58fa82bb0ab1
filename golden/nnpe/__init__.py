"""The NNPE: executes an encoded program on its packed weights."""
