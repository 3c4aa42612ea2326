"""Classifiers and box finders, whose scores and boxes rules put into words."""
