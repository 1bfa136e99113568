"""KLT flow, the Kalman filter, association and track states."""
