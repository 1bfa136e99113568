"""The second paper: how deep features stand up to light, pose, occlusion and bad crops."""
