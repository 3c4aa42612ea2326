"""What only the starter's own recipe needs: its tower's training, and examples that are drawn afresh."""
