"""MATLAB and NumPy files, which hold named arrays."""
