"""What a commit's message says of the request that it merged or squashed."""

import re
from typing import NamedTuple

_LONGEST = 200
_NUMBER = r"([0-9]{1,9})"
_IN_SUBJECT = re.compile(
    rf"^Merge pull request #{_NUMBER}\b|^Merged PR {_NUMBER}:|\((?:pull request )?[#!]{_NUMBER}\)$"
)
_IN_BODY = re.compile(rf"(?m)^See merge request \S*!{_NUMBER}\b")
_STOCK_SUBJECTS = ("Merge pull request #", "Merge branch ", "Merged in ")


class Message(NamedTuple):
    subject: str
    """For a request's merge, its title, which a forge puts below a stock subject."""
    request: int | None


def parse_message(text: str) -> Message:
    subject, _, body = (part.strip() for part in text.strip().partition("\n"))
    found = _IN_SUBJECT.search(subject) or _IN_BODY.search(body)
    below = found and subject.startswith(_STOCK_SUBJECTS) and body.partition("\n")[0]
    title = below if below and not _IN_BODY.match(below) else subject
    number = int(next(filter(None, found.groups()))) if found else None
    return Message(title[:_LONGEST], number)
