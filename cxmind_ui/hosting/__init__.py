"""What running for other people takes: settings, durable storage, demo visitors, and Hugging Face Spaces."""
