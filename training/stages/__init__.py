"""SFT, GRPO and calibration, and the trainable model that they share."""
