"""What the policy files say about linters: which to run, how to read them, and which findings to mute."""
