"""What a policy file may say, and how it is compiled."""
