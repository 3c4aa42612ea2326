"""Any model's output, in its own shape, as steps that a reader can judge, and those steps in that shape again."""
