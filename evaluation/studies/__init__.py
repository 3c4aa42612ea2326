"""The results of a rating study: its statistics, its figures and its export."""
