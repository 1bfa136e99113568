"""The first paper: HOG, LBP and a small CNN, concatenated, under an SVM or KNN."""
