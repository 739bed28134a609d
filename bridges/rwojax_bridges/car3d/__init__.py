"""Car racing in 3D: the source's tracks and dynamics, drawn by MuJoCo."""
