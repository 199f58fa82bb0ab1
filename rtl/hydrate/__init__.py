"""HyDRATE as one system: pre-processing, two NNPEs and the HD classifier."""
