"""The networks in torch, for training and export. Running a model set needs none of this."""
