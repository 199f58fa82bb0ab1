"""Training presets, named KIND.PRESET.yaml."""
