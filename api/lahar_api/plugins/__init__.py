"""What admission and the operator both know about job plugins: their arguments, names and limits."""
