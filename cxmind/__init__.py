"""The core of CX-Mind Review. It imports no Gradio, and no torch until a model is loaded."""

VERSION = "0.3.0"
