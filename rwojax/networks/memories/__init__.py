"""What a policy remembers with. `registry.py` says what a memory's file holds."""
