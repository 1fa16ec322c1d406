"""A model's quality measures and findings, as JSON or as a self-contained HTML page."""

import html
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from textshoal._model import ModelReader
from textshoal._support.filesystem import check_report_path, write_atomically
from textshoal.report.contents import Contents, collect_contents
from textshoal.report.findings import Finding, compute_findings

if TYPE_CHECKING:
    from jinja2 import Template

__all__ = ["Finding", "Report", "build_report"]


class Report:
    """A model's report. It prints as its findings, and renders as a page in a notebook.

    Args:
        contents: The measures and views of the model.
        findings: The conclusions drawn from `contents`, warnings first.
    """

    def __init__(self, contents: Contents, findings: list[Finding]) -> None:
        self.contents = contents
        self.findings = findings

    def __repr__(self) -> str:
        return "\n".join(
            f"{finding.level}: {finding.title}. {finding.detail}" for finding in self.findings
        )

    def _repr_html_(self) -> str:
        # An iframe isolates the report's CSS from the notebook's.
        return (
            '<iframe title="textshoal report" style="width:100%;height:720px;border:0" '
            'sandbox="allow-popups allow-popups-to-escape-sandbox" '
            f'srcdoc="{html.escape(self._render("about:srcdoc"))}"></iframe>'
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the data of `to_json` as built-in types."""
        data: dict[str, Any] = msgspec.json.decode(self.to_json())
        return data

    def to_json(self) -> str:
        """Return the findings and the contents as one JSON object."""
        fields = {"findings": self.findings} | msgspec.structs.asdict(self.contents)
        return msgspec.json.encode(fields).decode()

    def to_html(self) -> str:
        """Return a page that has no scripts and loads no other resource."""
        return self._render("")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report atomically.

        Args:
            path: The output file. Its suffix, `.html` or `.json`, selects the format.
        """
        path = Path(path)
        check_report_path(path)
        text = self.to_json() if path.suffix.lower() == ".json" else self.to_html()
        write_atomically(path, text.encode())

    def _render(self, base_url: str) -> str:
        """`base_url` prefixes anchors: in an iframe, a bare `#anchor` would load the notebook."""
        return _load_template().render(
            report=self.contents, findings=self.findings, base_url=base_url
        )


def build_report(model: ModelReader) -> Report:
    """Measure `model` without modifying it."""
    contents = collect_contents(model)
    return Report(contents, compute_findings(contents, model.settings))


@cache
def _load_template() -> Template:
    from textshoal.report.rendering import create_environment

    return create_environment().get_template("report/report.html")
