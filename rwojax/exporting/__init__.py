"""Taking a policy away: as a policy file, or as an ONNX graph."""
