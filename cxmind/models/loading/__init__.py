"""Finding, downloading and loading a model version's weights onto a device."""
