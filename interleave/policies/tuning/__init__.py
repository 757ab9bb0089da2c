"""Tunes a ranker's numbers from the pages that compare several settings of them."""
