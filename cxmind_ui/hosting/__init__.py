"""Hosting the app for other people: settings, sign-in, demo visitors, and Hugging Face Spaces."""
