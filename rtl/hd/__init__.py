"""HyDRATE's HD classifier, which learns on chip."""
