"""The PyQt6 widgets. Each is given a model from `core`, shows it, and passes input on."""
