"""Models and images that ship in the package."""
