"""`reservation`: capacity is kept for the gangs in line, and short gangs fill the time until they start."""
