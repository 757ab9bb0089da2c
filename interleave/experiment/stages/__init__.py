"""The ways to pick and make a page: comparing rankers, confirming one, and tuning one."""
