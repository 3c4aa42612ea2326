"""Other systems' formats: DICOMweb, DICOM reports, COCO and spreadsheets."""
