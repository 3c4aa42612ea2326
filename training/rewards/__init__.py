"""The papers' rewards, as pure functions. docs/training.md gives the formulas and our departures."""
