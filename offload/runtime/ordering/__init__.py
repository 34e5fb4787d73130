"""The order among calls and jobs that touch the same memory."""
