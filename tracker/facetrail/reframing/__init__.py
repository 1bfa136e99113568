"""Crops a video to another shape, and follows faces in it.

`shots` finds the cuts. For each shot, `aiming` decides whom to frame and `camera` how to move.
`crops` puts those together over a timeline, and `video` writes the result.
"""
