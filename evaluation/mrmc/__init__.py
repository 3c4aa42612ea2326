"""Multi-reader multi-case analysis, by the method of Obuchowski, Rockette and Hillis."""
