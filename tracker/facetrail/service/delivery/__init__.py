"""Takes events from the outbox to where the user wants them. A new destination is a `Delivery`."""
