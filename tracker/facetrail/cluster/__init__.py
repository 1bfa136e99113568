"""Spreads `index` and `serve` over a Ray cluster. Nothing else needs Ray.

Ray reads its switches when it is imported, so enter `connection.connected` before importing
`indexing` or `cameras`.
"""
