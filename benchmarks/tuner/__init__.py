"""The shipped tuner against tuned baselines, on instruments that it never trained on."""
