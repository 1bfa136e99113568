"""Video, photos, tables and output files, in and out."""
