"""Paths through time: bridges between data sets, time courses and batches for training."""
