"""What the tests share: files that they make, tiny real models, a scripted engine and a running server."""
