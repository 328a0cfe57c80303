"""Checks of the source tree that no stock tool makes."""
