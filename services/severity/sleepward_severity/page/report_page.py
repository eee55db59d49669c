"""A report as a page."""

from collections.abc import Callable
from typing import Any

from sleepward_severity.page.breathing_charts import loop_gain_charts, respiration_charts
from sleepward_severity.page.charts import Chart
from sleepward_severity.page.ecg_charts import ecg_charts
from sleepward_severity.page.oximetry_charts import oximetry_charts
from sleepward_severity.page.render import render
from sleepward_severity.page.sleep_charts import imported_scoring_charts, sleep_charts
from sleepward_severity.report import Report
from sleepward_severity.sections.base import Status
from sleepward_shared.signals import ExcerptReader


def render_report(report: Report, title: str, read_excerpt: ExcerptReader | None, *, served: bool) -> str:
    """A `served` page links to the other studies, and keeps itself current while the night streams."""
    plotters: dict[str, Callable[[Any], list[Chart]]] = {
        "respiration": respiration_charts,
        "sleep": sleep_charts,
        "imported_scoring": lambda section: imported_scoring_charts(section, report.respiration),
        "loop_gain": loop_gain_charts,
        "oximetry": oximetry_charts,
        "ecg": lambda section: ecg_charts(section, read_excerpt or (lambda *_: None)),
    }
    charts = {
        name: plot(section) for name, plot in plotters.items() if (section := getattr(report, name)).status is Status.OK
    }
    return render("report.html", report=report, title=title, all_charts=charts, served=served)
