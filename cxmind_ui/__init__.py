"""The two thin front ends to the core: the web app and the `cxmind` command line."""
