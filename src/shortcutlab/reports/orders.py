"""The page of `orders`."""

from pathlib import Path

from shortcutlab.experiments.orders.results import Orders
from shortcutlab.experiments.orders.store import load_orders
from shortcutlab.reports import orders_figures
from shortcutlab.reports.orders_words import KEEPS, steps_by_seed, summarise
from shortcutlab.reports.pages import FIGURES, save_figure, write_page
from shortcutlab.reports.run_report import dotted
from shortcutlab.reports.style import style


def write_orders_report(directory: Path, result: Orders | None = None) -> Path:
    """Draw the report and figures of the results in ``directory``, which may be at hand."""
    result = result or load_orders(directory)
    figures = {}
    with style():
        for draw in (orders_figures.training, orders_figures.testing, orders_figures.samples):
            if figure := draw(result):
                figures[draw.__name__] = save_figure(figure, directory, draw.__name__)
            else:  # Results that these replaced may have had it.
                for stale in (directory / FIGURES).glob(f"{draw.__name__}.p[nd][gf]"):
                    stale.unlink()
    return write_page(
        directory,
        "orders.html",
        result=result,
        summary=summarise(result),
        figures=figures,
        keeps=KEEPS,
        by_seed=steps_by_seed,
        settings=list(dotted(result.specification)),
    )
