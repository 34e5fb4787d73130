"""How long code takes, roughly. Targets and passes keep their own thresholds."""
