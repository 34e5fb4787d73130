"""The programs as each peer's users would write them. A port takes the arguments of the program's `main`."""
