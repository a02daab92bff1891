"""`forgeonce doctor`: what a set-up can and cannot guarantee."""
