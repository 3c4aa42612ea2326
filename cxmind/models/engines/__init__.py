"""The engines that run a language model, in this process or on a server, with their caches."""
