"""What compiled code is made of: the decorators, and the operations that numba lacks."""
