"""Training code that only the starter model needs: its tower, its read-out and randomly varied examples."""
