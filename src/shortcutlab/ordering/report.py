"""The page of `orders`."""

from pathlib import Path

from shortcutlab.ordering import figures as orders_figures
from shortcutlab.ordering.results import Orders
from shortcutlab.ordering.store import load_orders
from shortcutlab.ordering.summary import KEEPS, steps_by_seed, summarise
from shortcutlab.reports.pages import dotted, save_figures, write_page

_FIGURES = orders_figures.training, orders_figures.testing, orders_figures.samples


def write_orders_report(directory: Path, result: Orders | None = None) -> Path:
    """Draw the report and figures of the results in ``directory``, which may be at hand."""
    result = result or load_orders(directory)
    return write_page(
        directory,
        "ordering/templates/orders.html",
        result=result,
        summary=summarise(result),
        figures=save_figures(_FIGURES, result, directory),
        keeps=KEEPS,
        by_seed=steps_by_seed,
        settings=list(dotted(result.specification)),
    )
