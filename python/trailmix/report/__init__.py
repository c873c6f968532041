"""Results as files: a page for a colleague, and a folder with the tables and the model."""

from trailmix.report.folder import write_results
from trailmix.report.page import write_report

__all__ = ["write_report", "write_results"]
