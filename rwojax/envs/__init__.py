"""Users' environments: adapters for gymnax, Brax, Playground and Gymnasium, and the workers."""
