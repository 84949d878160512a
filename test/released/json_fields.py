#!/usr/bin/env python3
"""Prints the path and type of each field of the JSON object on standard input, on one line."""

from __future__ import annotations

import json
import sys

TYPES = {bool: "bool", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def fields(value: object, path: str) -> set[str]:
    found = {f"{path}:{TYPES.get(type(value), 'null')}"} if path else set()
    if isinstance(value, dict):
        return found.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return found.union(*(fields(item, f"{path}[]") for item in value))
    return found


print(*sorted(fields(json.load(sys.stdin), "")))
