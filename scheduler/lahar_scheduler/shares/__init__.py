"""What each queue may hold, and which gangs are admitted."""
