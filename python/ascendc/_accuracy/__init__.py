"""The accuracy check that generated kernels, declared ops and fusions share."""
