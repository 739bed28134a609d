"""The sharded trainer, the host collector, validation, experts and fine-tuning."""
