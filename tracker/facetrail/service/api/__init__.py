"""The HTTP side of the service: who may ask, the routes, and the metrics."""
