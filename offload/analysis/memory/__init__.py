"""What statements do to memory: aliasing, effects and liveness."""
