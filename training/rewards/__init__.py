"""The reinforcement-learning rewards of the CX-Mind, GEMeX-ThinkVG and CURV papers, as pure functions.

docs/training.md gives the formulas and our departures from them.
"""
