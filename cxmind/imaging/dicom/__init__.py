"""DICOM radiographs. pydicom parses the file and imagecodecs decodes it; the grey-scale pipeline is our own.

pydicom's LUT functions get negative slopes, 8-bit VOI LUTs and signed or 12-bit LUT descriptors wrong. highdicom
gets the first two right, but fails on signed and 12-bit modality LUTs and on big-endian files, and gives a finished
frame, whereas the viewer needs the pixels and the windows apart.
"""
