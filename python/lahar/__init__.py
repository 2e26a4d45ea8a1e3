"""Submit jobs to Lahar and follow them, from Python. Importing it connects to nothing, and stays cheap."""
