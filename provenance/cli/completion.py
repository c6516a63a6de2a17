from argparse import Namespace

import shtab

from provenance.cli.arguments import new_parser


def run(arguments: Namespace) -> int:
    print(shtab.complete(new_parser(), arguments.shell))
    return 0
