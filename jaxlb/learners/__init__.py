"""Learners that serve several problems."""
