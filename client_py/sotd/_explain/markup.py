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


def document(root: Element) -> str:
    text = ElementTree.tostring(root, encoding="unicode", method="html")
    return "<!doctype html>\n" + text.encode(errors="backslashreplace").decode()
