"""Where an assessment goes."""
