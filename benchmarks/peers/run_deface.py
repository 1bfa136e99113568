"""`deface` on one thread, for which it has no option. Idle threads would spin and count."""

import functools

import cv2
import onnxruntime
from deface.deface import main

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
onnxruntime.InferenceSession = functools.partial(onnxruntime.InferenceSession, sess_options=options)
cv2.setNumThreads(1)
main()
