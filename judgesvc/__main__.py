"""`python -m judgesvc`."""

from judgesvc.cli.main import main

main()
