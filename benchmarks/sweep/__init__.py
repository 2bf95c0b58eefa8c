"""Single ops over many shapes, beside lax and PyTorch."""
