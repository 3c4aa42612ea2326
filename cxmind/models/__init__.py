"""Model versions, one profile per family, guided decoding and calibration."""
