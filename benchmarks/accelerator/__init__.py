"""The report for the owner of a GPU or TPU: `make accelerator-report`."""
