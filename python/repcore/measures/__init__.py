"""What an audit measures. Each measure is a module, and a line of MEASURES."""

from repcore.measures.base import Measure
from repcore.measures.consistency import Consistency
from repcore.measures.distinctiveness import Distinctiveness
from repcore.measures.questions import Questions
from repcore.measures.recognition import Recognition
from repcore.measures.recognizability import Recognizability
from repcore.measures.traits import Traits
from repcore.representation.analysis import STATISTICS
from repcore.representation.links import LINKS
from repcore.representation.model_audit import AuditSchema, ModelAudit
from repcore.representation.shortfall import RANKS

#: In the order of their columns, findings and sections.
MEASURES: tuple[Measure, ...] = (
    Recognition(),
    Consistency(),
    Distinctiveness(),
    Recognizability(),
    Traits(),
    Questions(),
)


def audit_schema() -> AuditSchema:
    columns = {column.name: column for each in MEASURES for column in each.columns}
    if len(columns) < sum(len(each.columns) for each in MEASURES):
        raise ValueError("two measures declare a column of one name")
    owners = {column.name: each.name for each in MEASURES for column in each.columns}
    tables = {name: schema for each in MEASURES for name, schema in each.tables.items()}
    further = {name: table for each in MEASURES for name, table in each.statistics.items()}
    return AuditSchema(
        columns, owners, tables, STATISTICS | further | {"links": LINKS, "ranks": RANKS}
    )


def measures_of(*audits: ModelAudit) -> list[Measure]:
    """Those that ran on any of the models."""
    return [m for m in MEASURES if any(m.name in audit.about["measures"] for audit in audits)]
