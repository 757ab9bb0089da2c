"""Error rates, regret, and searches to a verdict."""
