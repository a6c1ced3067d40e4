"""A sheet in fewer words and plots, for a panel in which they would crowd out the curves."""

from dataclasses import replace

from gftui.plot.sheet import Plot, Sheet

SHORT_PANEL = 14  # rows: a screen of 60x18 leaves a view 11 or 12, and one of 80x24 at least 16


def abridged(sheet: Sheet) -> Sheet:
    def brief(text: str) -> str:
        for phrase, shorter in sheet.shorter.items():
            text = text.replace(phrase, shorter)
        return text

    def plain(plot: Plot) -> Plot:
        # A mark that slides shares its label with its curve.
        marks = [m if m.slides else replace(m, label=sheet.shorter.get(m.label, m.label)) for m in plot.marks]
        return replace(plot, title=sheet.shorter.get(plot.title, plot.title), marks=marks)

    if table := sheet.table:
        columns = tuple(sheet.shorter.get(title, title) for title in table.columns)
        rows = tuple((sheet.shorter.get(str(name), name), *rest) for name, *rest in table.rows)
        table = replace(table, columns=columns, rows=rows)
    plots = [plot for plot in sheet.plots if not plot.optional] or sheet.plots
    return replace(sheet, plots=tuple(map(plain, plots)), note=brief(sheet.note).strip(), table=table)
