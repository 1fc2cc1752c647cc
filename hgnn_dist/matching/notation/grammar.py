"""The part of Cypher that a pattern may use, and the refusal of the rest by its name."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from hgnn_dist.errors import InputError

if TYPE_CHECKING:
    import lark

MAX_CHARACTERS = 1 << 15
CONTEXT = 40  # characters shown on either side of a fault
GRAMMAR = r"""
start: _MATCH? _part ("," _part)* (_WHERE test)? ";"?
_part: path | absent
absent: NOT path
path: node (edge node)*
node: OPEN [NAME] [labels] [properties] [_WHERE test] ")"
edge: [LESS] DASH ["[" [NAME] [labels] "]"] DASH [MORE]
properties: "{" (pair ("," pair)*)? "}"
pair: NAME ":" _value

?labels: (":" any_label)+ -> every
?any_label: all_labels ("|" ":"? all_labels)*
?all_labels: label ("&" label)*
?label: LABEL -> label | STRING -> label | "!" label -> no_label | "(" any_label ")"

?test: all_tests (_OR all_tests)*
?all_tests: one_test (_AND one_test)*
?one_test: NOT one_test -> negation
    | _open test ")"
    | link
    | _EXISTS "{" _MATCH? link "}" | _EXISTS "(" link ")"
    | operand [_comparator operand] -> comparison
    | operand IN "[" (_value ("," _value)*)? "]" -> among
    | operand IS [NOT] NULL -> is_null
    | NAME labels -> has_label
_open: OPEN
link: _open NAME ")" (edge node)+
operand: NAME "." NAME | NAME _open NAME ")" | NAME | _value
_comparator: LESS | MORE | COMPARATOR
_value: NUMBER | STRING | BOOLEAN

OPEN: "("
LESS: "<"
MORE: ">"
DASH: "-"
COMPARATOR.2: /<>|!=|<=|>=|=(?!~)|(starts|ends)\s+with\b|contains\b/i
BOOLEAN.2: /(true|false)\b/i
_MATCH.2: /match\b/i
_WHERE.2: /where\b/i
_EXISTS.2: /exists\b/i
_AND.2: /and\b/i
_OR.2: /or\b/i
NOT.2: /not\b/i
IN.2: /in\b/i
IS.2: /is\b/i
NULL.2: /null\b/i
NAME: /[^\W\d]\w*|`([^`]|``)+`/
LABEL: /-?\d+\.\d+|-\d+|\w+|`([^`]|``)+`/
NUMBER: /-?(\d+(\.\d+)?|\.\d+)(e[-+]?\d+)?/i
STRING: /'([^'\\]|\\.)*'|"([^"\\]|\\.)*"/s
%ignore /\s+|\/\/[^\n]*|\/\*.*?\*\//s
"""
CLAUSES = (
    r"optional\s+match|order\s+by|group\s+by|detach\s+delete|load\s+csv|return|with|unwind|create"
    r"|merge|delete|set|remove|call|union|limit|skip|foreach|use|yield|case|xor|insert|filter|let"
    r"|match|shortest|explain|profile|drop|show"
)
ADVICE = {
    "RETURN": " Every node is returned, and --columns adds their columns.",
    "LIMIT": " Use --limit.",
    "MATCH": " Give one MATCH, and join its paths with commas.",
}
# What the text at a fault starts with -> the construct that it begins.
CONSTRUCTS = {
    r"\*|\+\s*\(|\{\s*\d*\s*,|\{\s*\d+\s*\}": "a path of variable length",
    r"\$": "a parameter",
    r"=~": "a regular expression",
}
EXPECTED = {"NAME": "a name", "LABEL": "a label", "NUMBER": "a number", "STRING": "text in quotes"}
EXPECTED |= {"COMPARATOR": "a comparison", "BOOLEAN": "true, false", "$END": "the end"}


class Text(NamedTuple):
    """A pattern as it was written.

    Attributes:
        origin: Its name in messages: a file, or `pattern1`.
        first_line: Its line in that file, or 0.
    """

    content: str
    origin: str
    first_line: int = 0

    def error(self, at: int, fault: str) -> InputError:
        """Return an error that points at the character with this offset."""
        start, line = self.content.rfind("\n", 0, at) + 1, self.content.count("\n", 0, at)
        place = f"column {at - start + 1}"
        if self.first_line or "\n" in self.content.rstrip():
            place = f"line {(self.first_line or 1) + line}, {place}"
        before = self.content[max(start, at - CONTEXT) : at]
        shown = before + self.content[at : at + CONTEXT].partition("\n")[0]
        shown = "".join(it if it.isprintable() else " " for it in shown)
        return InputError(f"{self.origin}, {place}: {fault}\n  {shown}\n  {' ' * len(before)}^")

    def unsupported(self, at: int, what: str, advice: str = "") -> InputError:
        return self.error(at, f"{what} is not supported in a pattern.{advice}")


@cache
def _parser() -> "lark.Lark":
    import lark

    return lark.Lark(GRAMMAR, parser="lalr")


def tree_of(text: Text) -> "lark.Tree":
    """Parse a pattern, or raise an InputError that points at the fault."""
    if len(text.content) > MAX_CHARACTERS:
        raise InputError(
            f"{text.origin}: has {len(text.content):,} characters, but a pattern may have "
            f"{MAX_CHARACTERS:,}. Give a query that large as a table of edges."
        )
    import lark

    try:
        return _parser().parse(text.content)
    except lark.UnexpectedToken as error:
        ended, expected = error.token.type == "$END", error.accepts or error.expected
        at = len(text.content.rstrip()) if ended else error.token.start_pos or 0
    except lark.UnexpectedCharacters as error:
        at, expected = error.pos_in_stream or 0, error.allowed
    raise _by_name(text, at) or text.error(at, f"expected {_in_words(expected)}.")


def _by_name(text: Text, at: int) -> InputError | None:
    """Return the error for a fault that is valid Cypher, but not of the part that is supported."""
    before, rest = text.content[:at], text.content[at:]
    recent = max(at - 2 * CONTEXT, 0)
    if word := re.match(rf"(?i)({CLAUSES})\b", rest):
        name = " ".join(word[0].upper().split())
        return text.unsupported(at, name, ADVICE.get(name, ""))
    if word := re.compile(r"(?i)\bcase\s+$").search(before, recent):
        return text.unsupported(word.start(), "CASE")
    call = re.compile(r"(?i)\b(?!(?:and|or|not|where|match|exists)\b)([^\W\d][\w.]*) ?[({][^()]*$")
    ahead = re.match(r"[\w.]*[({]?", rest)
    found = call.search(before + (ahead[0] if ahead else ""), recent)
    if found and not re.search(r"[(:|&!\[]\s*$", before[: found.start()][-CONTEXT:]):
        return text.unsupported(found.start(), f"the function {found[1]}()")
    in_edge, in_test = before.rfind("-[") > before.rfind("]"), re.search(r"(?i)\bwhere\b", before)
    if in_edge and re.match(r"(?i)\{|where\b", rest):
        return text.unsupported(at, "a condition on an edge", " Edges are matched by their type.")
    if in_test and not in_edge and re.match(r"[-+*/%^]", rest) and not before.endswith(")"):
        return text.unsupported(at, "arithmetic")
    if re.match(r"\w+\s*=", rest) and not in_test:
        return text.unsupported(at, "a named path")
    if rest.startswith("(") and before.rstrip().endswith("(") and not in_test:
        return text.unsupported(at, "a path in parentheses")
    if re.match(r"(?i)null\b", rest):
        return text.unsupported(at, "a comparison with null", " Use IS NULL.")
    for start, what in CONSTRUCTS.items():
        if re.match(start, rest):
            return text.unsupported(at, what)
    return None


def _in_words(terminals: set[str]) -> str:
    def word(name: str) -> str:
        if name in EXPECTED or name == "<END-OF-FILE>":
            return EXPECTED.get(name, "the end")
        pattern = _parser().get_terminal(name).pattern
        return f"'{pattern.value}'" if pattern.type == "str" else name.strip("_")

    *others, last = sorted(set(map(word, terminals)))
    return f"{', '.join(others)} or {last}" if others else last
