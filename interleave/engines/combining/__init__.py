"""Experiments that span several engines, or rerank."""
