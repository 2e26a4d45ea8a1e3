"""`python -m lahar_cli`: how the sandbox starts the same Lahar that started it."""

from lahar_cli.main import main

main()
