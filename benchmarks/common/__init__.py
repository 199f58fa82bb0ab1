"""What the benchmarks share with results/, which imports benchmarks/ and never the reverse."""
