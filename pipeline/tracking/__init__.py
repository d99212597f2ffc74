"""MLflow's view of a sweep. Only `client` imports MLflow, and only the driver imports `client`."""
