"""How kernels are compiled, and the steps that all subjects share."""
