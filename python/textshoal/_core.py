"""Imported only if the compiled extension of this name, which takes precedence, is missing.

It also makes the extension visible to import-linter. The type stubs are in `_core/`.
"""

raise ImportError("the textshoal extension is not built; in the checkout, run: pip install .")
