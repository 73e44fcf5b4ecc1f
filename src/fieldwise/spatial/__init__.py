"""Classify the pixels of a scene, with as much help from their neighbours as the labels bear out."""
