"""A category's finding in two or three words."""

from wqtop.model import CategoryStatus


def why(category: CategoryStatus) -> str:
    """'too big: memory'."""
    finding = category.finding
    if finding is None:
        return category.state.word
    what = finding.code.replace("-", " ")
    if not finding.resources:
        return what
    return f"{what.removeprefix('workers ')}: {', '.join(finding.resources)}"
