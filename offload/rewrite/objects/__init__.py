"""Python's data model: attributes and operators, and handing values back."""
