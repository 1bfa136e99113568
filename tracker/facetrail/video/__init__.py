"""Files, webcams and RTSP in; annotated video out."""
