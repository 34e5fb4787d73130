"""The boundary with live Python objects: what a call's arguments and globals become, and their guards."""
