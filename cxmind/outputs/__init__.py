"""Importing what a model wrote elsewhere: its traces, its probabilities or its scored boxes."""
