import numpy as np
import pyarrow as pa
import pytest

from repcore.measures import MEASURES, audit_schema
from repcore.representation.model_audit import ModelAudit
from repcore.representation.study import FACTS, Study
from repcore.storage.arrays import assemble


@pytest.fixture
def audit_of():
    """Makes an audit of the columns given. `gdp` is a covariate and `region` a group."""

    def make(**columns):
        rows = len(columns["subwords"])
        columns.setdefault("entity", [f"Name{row}" for row in range(rows)])
        columns["subwords"] = np.array(columns["subwords"], float)
        own = [("gdp", pa.float64()), ("region", pa.string())]
        schema = audit_schema()
        own += [(name, column.type) for name, column in schema.columns.items()]
        entities = assemble(pa.schema([*FACTS, *own]), rows, {"unknown": [False] * rows} | columns)
        study = Study(
            "test", ["gdp"], ["region"], {"gdp": "gdp", "region": "region"}, "a test", True
        )
        tables = {name: fields.empty_table() for name, fields in schema.tables.items()}
        versions = {measure.name: measure.version for measure in MEASURES}
        about = {"model": "model", "measures": versions, "skipped": {}, "notes": {}}
        return ModelAudit(schema, study, about, tables | {"entities": entities})

    return make
