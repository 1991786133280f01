"""The page of `orders`."""

from pathlib import Path

from shortcutlab._core.folders import ResultFolder
from shortcutlab.ordering import figures as orders_figures
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.store import FORMAT, read_orders
from shortcutlab.ordering.summary import kept_by_clones, steps_by_seed, summarise
from shortcutlab.reports.pages import dotted, save_figures, write_page

_FIGURES = orders_figures.training, orders_figures.testing, orders_figures.samples


def write_report(directory: Path) -> Path:
    """Draw the report and figures of stored results again."""
    return ResultFolder(directory, FORMAT).redraw(read_orders, draw_report)


def draw_report(result: Orders, directory: Path) -> Path:
    return write_page(
        directory,
        "ordering/templates/orders.html",
        result=result,
        summary=summarise(result),
        figures=save_figures(_FIGURES, result, directory),
        keeps=kept_by_clones(result),
        by_seed=steps_by_seed,
        settings=list(dotted(result.specification)),
    )
