"""Ordinary library work, mostly in Python, until it is killed."""
import ast
import difflib
import fractions
import inspect
import json
import textwrap

SOURCE = inspect.getsource(textwrap)
WORDS = SOURCE.split()

while True:
    difflib.SequenceMatcher(None, WORDS[:1500], WORDS[700:2200]).ratio()
    json.dumps([{"word": word, "size": len(word)} for word in WORDS], indent=1)
    ast.unparse(ast.parse(SOURCE))
    sum(fractions.Fraction(1, number % 50 + 1) for number in range(3000))
    textwrap.fill(SOURCE)
