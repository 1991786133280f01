"""Find installed fonts for the characters that a figure's own font lacks."""

import logging
from contextlib import suppress
from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

log = logging.getLogger(__name__)


def add_fallbacks(figure: Figure) -> bool:
    """Give each text fonts for all its characters, or warn. Return whether any was added."""
    texts = figure.findobj(Text)
    missing = frozenset(
        letter
        for text in texts
        if not text.get_text().isascii()
        for letter in text.get_text()
        if letter.isprintable()
        and not get_font(findfont(text.get_fontproperties())).get_char_index(ord(letter))
    )
    families, lacking = _cover(missing)
    for text in texts if families else ():
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if lacking:
        log.warning(
            "No installed font has the characters %s, so a figure shows boxes for them. Install "
            "one, such as a Noto font, and run `shortcutlab report` on the folder.",
            " ".join(sorted(lacking)[:8]),
        )
    return bool(families)


@cache
def _cover(missing: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """Return families that have these characters, and the characters that none has."""
    families = []
    for path in sorted(findSystemFonts()) if missing else ():
        with suppress(OSError, RuntimeError):  # Matplotlib cannot draw a font of bitmaps.
            font = get_font(path)
            if found := {letter for letter in missing if font.get_char_index(ord(letter))}:
                fontManager.addfont(path)  # It may be newer than Matplotlib's list.
                families.append(font.family_name)
                missing -= found
        if not missing:
            break
    return families, missing
