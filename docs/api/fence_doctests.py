"""Shows the docstrings' examples as code. Markdown would take their `>>>` for quotations."""

import re

import griffe


class FenceDoctests(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            example = r"^>>>.*(\n.+)*"
            text = re.sub(example, r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M)
            obj.docstring.value = text
