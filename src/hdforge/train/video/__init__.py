"""Training a video model: backbones, their features, a head, and the HD classifier."""
