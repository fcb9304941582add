"""Runs graphsiege from a checkout: `python run.py --help`."""

from graphsiege.cli.main import main

if __name__ == "__main__":
    main()
