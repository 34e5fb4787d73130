"""What the objects and functions of other packages do. None of those packages is imported here."""
