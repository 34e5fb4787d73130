"""What can be proven about integers: facts, bounds and linear systems."""
