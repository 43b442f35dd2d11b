"""The fixed-point arithmetic from which every golden model is built."""
