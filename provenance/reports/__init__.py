"""What users read. Reports know nothing of tensors or git."""
