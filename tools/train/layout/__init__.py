"""Training the two small networks that survey a page: `network/scene.py` and `network/lettering.py`."""
