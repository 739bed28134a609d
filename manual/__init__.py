"""What builds the manual: the generated references, and MkDocs's hook."""
