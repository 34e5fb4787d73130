"""Scheduled IR to LLVM's text."""
