"""What each queue may hold, whose turn it is, and who is admitted."""
