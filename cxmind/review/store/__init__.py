"""The SQL of reviews, of their summaries, and of what is learnt from them."""
