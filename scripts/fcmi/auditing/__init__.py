"""From the scores of runs to what an attacker can learn of who was trained on."""
