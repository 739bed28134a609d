"""2D car racing. Only `env` imports JAX; host simulators share the other modules."""
