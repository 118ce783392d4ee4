"""Compiles a kernel of a user's file."""
