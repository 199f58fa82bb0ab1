"""Host-side drivers over a bus interface."""
