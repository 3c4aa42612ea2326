"""A signed review as DICOM objects that refer to its source images."""
