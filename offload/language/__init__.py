"""What users write, with its plain-Python meaning. Nothing here compiles anything."""
