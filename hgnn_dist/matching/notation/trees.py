"""Reading the trees and tokens that the parser returns."""

import re
from typing import Any

ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
Tree = Any  # of lark, whose leaves are strings with a `type` and a `start_pos`


def subtrees(tree: Tree) -> list[Tree]:
    return [it for it in tree.children if it is not None and not isinstance(it, str)]


def within_parentheses(tree: Tree) -> Tree:
    while tree.data == "one_test":
        (tree,) = subtrees(tree)
    return tree


def start_of(tree: Tree) -> int:
    while not isinstance(tree, str):
        tree = next(it for it in tree.children if it is not None)
    return int(tree.start_pos)  # type: ignore[attr-defined]


def unquoted(token: str) -> str:
    if token.startswith("`"):
        return token[1:-1].replace("``", "`")
    if not token.startswith(("'", '"')):
        return str(token)

    def unescaped(found: re.Match) -> str:
        return chr(int(found[1][1:], 16)) if found[1][1:] else ESCAPES.get(found[1], found[1])

    return re.sub(r"(?s)\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)", unescaped, token[1:-1])
