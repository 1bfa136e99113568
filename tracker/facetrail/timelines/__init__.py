"""Who is where in a video or before a camera, as values. No SQL."""
