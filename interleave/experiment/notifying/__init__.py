"""Tells a team's own service of decisions, suspensions and failed health checks."""
