"""The desktop window: PyQt6 widgets over the engine."""
