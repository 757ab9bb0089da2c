"""From the events of a log to tallies, and from tallies to what they show."""
