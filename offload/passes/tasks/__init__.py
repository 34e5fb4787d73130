"""Tasks: their declarations, the dependences among them, and cutting a program at them."""
