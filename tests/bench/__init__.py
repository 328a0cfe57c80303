"""Compares heaptrace with other tools on real programs. Run it with `make bench`."""
