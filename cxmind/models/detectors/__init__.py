"""Image classifiers and object detectors, with the rules that put their scores and boxes into words."""
