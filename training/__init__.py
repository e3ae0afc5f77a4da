"""Trains the checker's adapters. README.md is the model card."""
