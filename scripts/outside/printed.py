"""Reduces psql's aligned output to what two of PostgreSQL's own plans would agree on."""

import re

RULE = re.compile(r"-+(\+-+)*")
FOOTER = re.compile(r"\(\d+ rows?\)")
# The suite also prints plans through functions such as explain_filter.
PLAN_HEADER = re.compile(r"QUERY PLAN|\w*explain\w*")


def essence(printed: str) -> list[str]:
    """The lines, with each plan left out and each result's rows sorted."""
    kept: list[str] = []
    header = None  # Its place in `kept`, while a table is open.
    for line in printed.splitlines():
        if RULE.fullmatch(line) and kept and kept[-1].startswith(" "):
            header = len(kept) - 1
        elif header is not None and FOOTER.fullmatch(line):
            rows, title = kept[header + 2 :], kept[header].strip()
            if PLAN_HEADER.fullmatch(title):
                del kept[header:]
                line = "(a plan)"
            else:
                kept[header + 2 :] = sorted(rows)
            header = None
        kept.append(line)
    return kept
