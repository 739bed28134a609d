"""Random landscapes, on which the shipped tuner learns."""
