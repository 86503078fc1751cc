"""What users do with agents together: form a group, evaluate, check, save and load."""
