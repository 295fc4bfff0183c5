"""Reading what the user passes: arrays, frames, tensors and their labels."""
