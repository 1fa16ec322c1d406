"""Filesystem, logging and validation utilities."""
