"""A Griffe extension that expands the project's short NumPy docstrings to the full style, for the site's API reference.

The source may write `name : a sentence.` in place of a type, a bare sentence under Returns, and prose or an example
after a section without a heading of its own.
"""

import re
import textwrap

import griffe

_HEADING = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+(?:, \w+)*)(?: : (.*))?$((?:\n {4}.*)*)", re.MULTILINE)
_LISTS = {"Parameters", "Attributes", "Returns", "Raises"}


class FullStyle(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = expanded(obj.docstring.value)


def expanded(docstring: str) -> str:
    docstring = re.sub(r"\[(\d+)\]_", r"\\[\1]", docstring)
    summary, *parts = _HEADING.split(docstring)
    sections = {}
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title in _LISTS:
            body, _, after = body.partition("\n\n")
            summary += after
            body = _entries(title, body.strip())
        elif title == "References":
            body = re.sub(r"\.\n(?=\S)", ".\n\n", re.sub(r"^\.\. \[(\d+)\]", r"\1.", body, flags=re.MULTILINE))
        sections[title] = body.strip()
    summary, prompt, example = summary.partition("\n>>> ")
    if prompt:
        sections["Examples"] = f">>> {example}{sections.get('Examples', '')}".strip()
    return "\n\n".join([summary.strip(), *(f"{title}\n{'-' * len(title)}\n{body}" for title, body in sections.items())])


def _entries(title: str, body: str) -> str:
    if title == "Returns" and not _ENTRY.match(body):
        return ":\n" + textwrap.indent(body, "    ")
    return _ENTRY.sub(_entry, body)


def _entry(match: re.Match[str]) -> str:
    """One for each name, since Griffe would give them all the type and the default of the first."""
    names, first, rest = match.groups("")
    if first and (re.search(r"\.( |$)", first) or rest.lstrip()[:1].islower()):
        first, rest = "", f"\n    {first[0].upper()}{first[1:]}{rest}"
    return "\n".join(f"{name} : {first}{rest}" if first else name + rest for name in names.split(", "))
