"""Assesses anyone's decisions, and writes the card of a trained model."""
