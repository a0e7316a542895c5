import numpy as np
import pyarrow as pa
import pytest

from repcore.auditing.inputs import FACTS
from repcore.representation.measurement import SCHEMAS
from repcore.representation.model_audit import ModelAudit, Study
from repcore.storage.arrays import assemble


@pytest.fixture
def profile_of():
    """Makes a profile of the columns given. `gdp` is a covariate and `region` a group."""

    def make(**columns):
        rows = len(columns["subwords"])
        columns.setdefault("entity", [f"Name{row}" for row in range(rows)])
        columns["subwords"] = np.array(columns["subwords"], float)
        own = [("gdp", pa.float64()), ("region", pa.string())]
        entities = assemble(pa.schema([*FACTS, *SCHEMAS["entities"], *own]), rows, columns)
        study = Study("test", ["gdp"], ["region"], frequency_source="a test", has_corpus=True)
        tables = {name: schema.empty_table() for name, schema in SCHEMAS.items()}
        return ModelAudit(study, {"model": "model"}, tables | {"entities": entities})

    return make
