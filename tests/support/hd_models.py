import numpy as np

from hdforge.spec.hd import HdModel, HdSpec


def random_model(
    *,
    features=7,
    dimensions=256,
    window=1,
    levels=4,
    counter_bits=8,
    items="generated",
    classes=3,
    seed=0,
):
    """Identity scaling, and counters over their whole range. Stored items have no structure."""
    rng = np.random.default_rng(seed)
    spec = HdSpec(
        features=features,
        dimensions=dimensions,
        window=window,
        levels=levels,
        counter_bits=counter_bits,
        items=items,
        classes=[f"class {c}" for c in range(classes)],
        seed=seed,
    )
    counters = rng.integers(*spec.counter_range, (classes, dimensions), np.int16, endpoint=True)
    rows = {"positions": features, "level_vectors": levels} if items == "stored" else {}
    stored = {name: rng.random((count, dimensions)) < 0.5 for name, count in rows.items()}
    return HdModel(
        spec=spec, offset=np.zeros(features), scale=np.ones(features), counters=counters, **stored
    )


def clusters(*, samples=120, features=12, classes=3, noise=0.5, seed=0):
    """Float features around a centre for each class, and their labels."""
    centres = np.random.default_rng(0).normal(size=(classes, features))
    labels = np.arange(samples) % classes
    scatter = np.random.default_rng(seed + 1).normal(size=(samples, features))
    return centres[labels] + noise * scatter, labels
