import numpy as np
import pyarrow as pa
import pytest

from repcore.representation.columns import assemble
from repcore.representation.measurement import SCHEMAS
from repcore.representation.profile import Profile, Study
from repcore.workflows.audit_inputs import FACTS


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
        return Profile(study, {"model": "model"}, tables | {"entities": entities})

    return make
