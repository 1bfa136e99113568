"""What the window shows and does, without Qt: models, and the threads that work for them.

Unless a docstring says otherwise, call these on the interface thread. They emit signals only there.
"""
