"""The A/B tests that `confirm` runs: each person's outcome, their sums by arm, and the result."""
