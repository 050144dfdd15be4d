"""The ranking task: its targets, loss and metrics, and the model that it produces."""
