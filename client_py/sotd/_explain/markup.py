"""Builds HTML as a tree, so that no string can become markup."""

from __future__ import annotations

from xml.etree import ElementTree
from xml.etree.ElementTree import Element


def tag(name: str, *children: Element | str, **attributes: object) -> Element:
    """`name` may end in `.class`. In an attribute's name, `_` stands for `-`."""
    name, _, kind = name.partition(".")
    element = Element(
        name, {key.replace("_", "-"): str(value) for key, value in attributes.items()}
    )
    if kind:
        element.set("class", kind)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def with_code(text: str) -> list[Element | str]:
    """What is between backticks becomes code."""
    return [tag("code", part) if i % 2 else part for i, part in enumerate(text.split("`"))]


def fragment(root: Element) -> str:
    text = ElementTree.tostring(root, encoding="unicode", method="html")
    return text.encode(errors="backslashreplace").decode()


def document(root: Element) -> str:
    return "<!doctype html>\n" + fragment(root)
