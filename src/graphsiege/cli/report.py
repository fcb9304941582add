"""The `graphsiege-report` command."""

import argparse
from pathlib import Path

from graphsiege.cli.exits import clean_exit
from graphsiege.errors import InputError
from graphsiege.store.folder import replacing


def main() -> None:
    parser = argparse.ArgumentParser(description="Rebuild tables, figures and report.html from jobs' records.")
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="a sweep's or job's folder; several are merged"
    )
    parser.add_argument("-o", "--out", type=Path, help="where to write (default: the first DIR)")
    arguments = parser.parse_args()
    with clean_exit():
        from graphsiege.analysis.report import write_report

        if missing := [folder for folder in arguments.folders if not folder.is_dir()]:
            raise InputError(f"there is no folder {missing[0]}")
        out = arguments.out or arguments.folders[0]
        with replacing(out, "report") as draft:
            report = write_report(arguments.folders, draft.path)
        print(f"{report.console_text()}The report is {out / 'report.html'}")
