"""How results show themselves in a notebook. All text is escaped, and no style is set."""

from collections.abc import Sequence
from html import escape

Table = Sequence[Sequence[object]]  # The first line is the header.


def card(sentences: Sequence[str], warnings: Sequence[str] = (), *tables: Table) -> str:
    """Return sentences, the first of them in bold, above their warnings and tables.

    >>> card(["1 < 2"])
    '<div class="tex2jax_ignore mathjax_ignore"><p><b>1 &lt; 2</b></p></div>'
    """
    parts = [f"<p><b>{escape(sentences[0])}</b></p>"]
    parts += [f"<p>{escape(sentence)}</p>" for sentence in sentences[1:]]
    parts += [f"<p><b>Warning:</b> {escape(warning)}</p>" for warning in warnings]
    for header, *lines in filter(None, tables):
        body = "".join(_line(line, "td") for line in lines)
        parts.append(f"<table><thead>{_line(header, 'th')}</thead><tbody>{body}</tbody></table>")
    # The classes keep a label such as "$5 to $10" from being typeset as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _line(cells: Sequence[object], tag: str) -> str:
    texts = (f"{x:.4g}".replace("nan", "–") if isinstance(x, float) else str(x) for x in cells)
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"
