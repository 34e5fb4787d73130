"""What the syntax alone says: scopes, loops, local variables and the forms of a reduction."""
